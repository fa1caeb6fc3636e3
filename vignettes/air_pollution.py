# %% [markdown]
# # Air pollution and heart deaths, with clusters
#
# The paper that introduced End-to-End Balancing (Bahadori, Tchetgen Tchetgen and Heckerman, 2022) asks how
# fine particles in the air (PM2.5) affect cardiovascular mortality, across 2,132 US counties in 2010. We
# repeat that study, and allow for counties of one state being alike.
#
# ## The data
#
# The data is public, from the US Environmental Protection Agency, and is not part of this repository. See
# Wyatt, Peterson, Wade, Neas and Rappold (2020), *Annual PM2.5 and cardiovascular mortality rate data: Trends
# modified by county socioeconomic status in 2,132 US counties*, <https://doi.org/10.1016/j.dib.2020.105318>.
# Take the rows for 2010 from its `County_annual_PM25_CMR.csv`, and join `County_RAW_variables.csv` on `FIPS`.
# Save a CSV file with these columns, and put its path in the environment variable `PM25_CSV`.
#
# | Column | Meaning |
# |---|---|
# | `fips` | The county's five-digit code, whose first two digits are the state's |
# | `pm25` | The year's mean PM2.5, in µg/m³ |
# | `cmr` | Cardiovascular deaths per 100,000 people |
# | The ten keys of `names` below | The confounders, under the source's names |
#
# The authors name poverty, population and household income among their ten confounders. The other seven are
# our choice from the same source, so the study is like theirs and not identical.

# %%
import os

import matplotlib.pyplot as plt
import pandas as pd

import e2bstat

names = {
    "pctfam_pover_2010": "poverty",
    "population_2000": "population",
    "median_HH_inc_2010": "income",
    "civil_unemploy_2010": "unemployment",
    "eduattain_HS_2010": "high_school",
    "femaleHH_ns_pct_2010": "female_headed",
    "vacant_HHunit_2010": "vacant_homes",
    "owner_occ_pct_2010": "owned_homes",
    "healthfac_1999": "facilities_1999",
    "healthfac_2005": "facilities_2005",
}
data = pd.read_csv(os.environ["PM25_CSV"]).rename(columns=names)
data["state"] = data["fips"] // 1000
print(f"{len(data):,} counties in {data['state'].nunique()} states")

# %% [markdown]
# ## The curve
#
# Neighbouring counties share their air, their diet and their health policy, so they are not independent
# evidence. With clusters, the intervals count states. The fit also chooses its smoothness by what holds
# across states, so clusters can move the estimate as well as the interval.

# %%
formula = "cmr ~ s(pm25) | " + " + ".join(names.values())
by_state = {"cov_type": "cluster", "cov_kwds": {"groups": "state"}}
fit = e2bstat.DoseResponse.from_formula(formula, data).fit(**by_state)
print(fit.summary(doses=[3, 4, 5, 6, 7, 8]))

# %%
unadjusted = e2bstat.DoseResponse.from_formula(formula, data, method="none").fit(**by_state)
ax = fit.plot()
unadjusted.plot(ax=ax)
ax.set(xlabel="PM2.5 (µg/m³)", ylabel="Cardiovascular deaths per 100,000")
ax.legend(loc="upper left")
plt.show()

# %% [markdown]
# Unadjusted, mortality climbs steeply to a peak between 6 and 7 µg/m³, and then falls. The default attributes
# much of that hump to the confounders, and leaves a gentler rise.
#
# ## Balance

# %%
fit.balance.plot()
plt.show()

# %% [markdown]
# Exact balance would be dear here, so the weights leave some correlations, and some squares too. The
# default is doubly robust: its outcome model subtracts the confounding that it finds, curved or not. Plain
# entropy balancing has no such help.
#
# ## Methods side by side
#
# This is the difference in deaths per 100,000 between 7 and 4 µg/m³, each with clusters by state.

# %%
variants = {
    "entropy": {"method": "entropy"},
    "entropy, squares too": {"method": "entropy", "moments": 2},
    "e2b, as published": {"training": e2bstat.Training.as_published(), "doubly_robust": False},
}
fits = {"unadjusted": unadjusted}
for name, options in variants.items():
    fits[name] = e2bstat.DoseResponse.from_formula(formula, data, **options).fit(**by_state)
fits["e2b, default"] = fit

contrasts = pd.DataFrame(
    {name: each.contrast(7, reference=4).summary_frame().iloc[0] for name, each in fits.items()}
).T
print(contrasts.assign(ess=[each.balance.ess for each in fits.values()]).round(1))

# %% [markdown]
# All the estimates are positive. The default's is well below the unadjusted one, and below that of entropy
# balancing on the means alone.
#
# ## What the clusters change

# %%
independent = e2bstat.DoseResponse.from_formula(formula, data).fit()
print("Counties as independent:", independent.test_flat())
print("Clustered by state:     ", fit.test_flat())

# %% [markdown]
# Taken as independent, the counties reject a flat curve firmly. With states as the units, the evidence is
# weaker, though it stands. Report the clustered result.
#
# ## What this does not show
#
# Here is the same contrast with each confounder left out in turn.

# %%
sensitivity = fit.sensitivity(dose=7, reference=4)
print(sensitivity.table()[["contrast", "change"]].round(1))

# %% [markdown]
# One confounder can move the contrast by about a fifth, and these ten leave out smoking, diet and
# obesity, which vary by region as pollution does. The rows are also counties, each counted once whatever its
# population, so the curve describes the average county and not a person's risk.

# %% [markdown]
# # A first analysis in Python
#
# How does smoking less, or more, change body weight? NHEFS followed American smokers from 1971 to 1982. The
# dose is the change in cigarettes a day, and the outcome is the change in weight. People who cut down differ
# from those who do not, so a plain comparison would mix the effect of smoking with those of age and habit.
#
# ## The data
#
# The data comes with the package `causaldata` (`pip install causaldata`). As in chapter 12 of Hernán and
# Robins, *Causal Inference: What If*, we study those who smoked at most 25 a day in 1971.

# %%
import textwrap

import matplotlib.pyplot as plt
import pandas as pd
from causaldata import nhefs_complete

import e2bstat

data = nhefs_complete.load_pandas().data.query("smokeintensity <= 25")
data = data.rename(columns={"wt82_71": "kg_gained", "smkintensity82_71": "cigarettes"})
print(data[["cigarettes", "kg_gained"]].describe().round(1))

# %% [markdown]
# ## The curve
#
# The outcome goes before `~`, then the dose, and after `|` the confounders: what was true in 1971 and could
# drive both. `s()` asks for a smooth curve. Categorical columns, such as `education`, become factors.

# %%
confounders = "sex + race + age + education + smokeintensity + smokeyrs + exercise + active + wt71"
formula = f"kg_gained ~ s(cigarettes) | {confounders}"
fit = e2bstat.DoseResponse.from_formula(formula, data).fit()
print(fit.summary())

# %%
ax = fit.plot()
ax.set_xlabel("Change in cigarettes a day")
ax.set_ylabel("Mean weight gain (kg)")
plt.show()

# %% [markdown]
# Each point of the curve is the mean gain had everyone changed their smoking by that much. Cutting down adds
# weight, while smoking more has no clear effect. The bars show where the rows are, and the band widens where
# they are few.
#
# ## Can the weights be trusted?
#
# Good weights leave the dose unrelated to the confounders, and do not rest on a few people. By the summary's
# effective sample size, these keep most of the information in the rows. Few rows lie near the large
# increases, so we will report a contrast on the other side.

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(11, 6), width_ratios=[3, 2], layout="constrained")
fit.balance.plot(ax=left)
fit.balance.plot_weights(ax=right)
plt.show()

# %% [markdown]
# The constrained correlations are zero by construction. The others tell more, since nothing forced them down.

# %%
table = fit.balance.table()
free = table.loc[~table["constrained"], ["before", "after"]].sort_values("after", key=abs, ascending=False)
print(free.head(3).round(2))

# %% [markdown]
# Some dependence on the starting habit must remain: someone who smoked 5 a day cannot cut 20. For large cuts,
# the fit relies on its outcome model to say what light smokers would have gained.
#
# ## The contrast
#
# We compare cutting 10 a day with making no change. The same contrast from other methods shows how much the
# answer owes to the choice of method.

# %%
fits = {"e2b": fit} | {
    method: e2bstat.DoseResponse.from_formula(formula, data, method=method).fit()
    for method in ("entropy", "ipw", "none")
}
contrasts = pd.DataFrame(
    {method: each.contrast(-10, reference=0).summary_frame().iloc[0] for method, each in fits.items()}
).T
print(contrasts.round(2))

# %% [markdown]
# Every method finds a gain. The unadjusted comparison, `none`, gives a smaller one than the default.
#
# ## What if a confounder is missing?
#
# No method here corrects for a confounder that was not measured. `sensitivity` refits without each measured
# one, which shows what a missing one of the same strength could do. Its E-value says how strong one would
# have to be to explain the contrast away.

# %%
sensitivity = fit.sensitivity(dose=-10, reference=0)
print(sensitivity)

# %% [markdown]
# Leaving out any one confounder changes the contrast by much less than its size. The E-value is modest,
# though: an illness that made people both quit and change weight could reach it.
#
# ## What to report

# %%
gain = contrasts.loc["e2b"]
finding = (
    f"Had everyone cut down by 10 cigarettes a day, rather than made no change, they would have gained "
    f"{gain['mean']:.1f} kg more (95% interval {gain['mean_ci_lower']:.1f} to {gain['mean_ci_upper']:.1f}; "
    f"E-value {sensitivity.e_value.estimate:.2f})."
)
print(textwrap.fill(finding, 88), textwrap.fill(fit.methods(), 88), sep="\n\n")

# %% [markdown]
# `fit.report("nhefs.html")` writes the figures, the tables and the methods paragraph to one page, and
# `fit.save("nhefs.e2b")` keeps the result. [Fitting a curve](../docs/fitting.md) has the model's options.

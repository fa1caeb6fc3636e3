"""How does changing the number of cigarettes a day change body weight? NHEFS, 1971 to 1982.

As in chapter 12 of Hernán and Robins, Causal Inference: What If, the study is of those who smoked at most
25 a day at the start. Those who were not weighed in 1982 stay in the population.
"""

from causaldata import nhefs
from matplotlib.figure import Figure

import e2bstat

data = nhefs.load_pandas().data.query("smokeintensity <= 25")
data = data.rename(columns={"wt82_71": "kg_gained", "smkintensity82_71": "change_in_cigarettes"})

fit = e2bstat.DoseResponse.from_formula(
    "kg_gained ~ s(change_in_cigarettes)"
    " | sex + race + age + education + smokeintensity + smokeyrs + exercise + active + wt71",
    data,
    missing="keep",
).fit()
print(fit.summary())

figure = Figure(layout="constrained")
fit.plot(figure.subplots())
figure.savefig("nhefs.png", dpi=150)
print("\nWrote the curve to nhefs.png")

"""The papers that a methods paragraph can cite, by the citation that stands in its text."""

REFERENCES = {
    "Arbour et al., 2021": (
        "Arbour, D., Dimmery, D. and Sondhi, A. (2021). Permutation weighting. International Conference on "
        "Machine Learning, PMLR 139, 331-341."
    ),
    "Bahadori et al., 2022": (
        "Bahadori, M. T., Tchetgen Tchetgen, E. J. and Heckerman, D. E. (2022). End-to-end balancing for "
        "causal continuous treatment-effect estimation. International Conference on Machine Learning, PMLR "
        "162."
    ),
    "Barnard and Rubin, 1999": (
        "Barnard, J. and Rubin, D. B. (1999). Small-sample degrees of freedom with multiple imputation. "
        "Biometrika, 86, 948-955."
    ),
    "Bell and McCaffrey, 2002": (
        "Bell, R. M. and McCaffrey, D. F. (2002). Bias reduction in standard errors for linear regression "
        "with multi-stage samples. Survey Methodology, 28(2), 169-181."
    ),
    "Binder, 1983": (
        "Binder, D. A. (1983). On the variances of asymptotically normal estimators from complex surveys. "
        "International Statistical Review, 51(3), 279-292."
    ),
    "Cameron et al., 2011": (
        "Cameron, A. C., Gelbach, J. B. and Miller, D. L. (2011). Robust inference with multiway clustering. "
        "Journal of Business and Economic Statistics, 29(2), 238-249."
    ),
    "Chernozhukov et al., 2022": (
        "Chernozhukov, V., Cinelli, C., Newey, W., Sharma, A. and Syrgkanis, V. (2022). Long story short: "
        "omitted variable bias in causal machine learning. NBER Working Paper 30302."
    ),
    "Cinelli and Hazlett, 2020": (
        "Cinelli, C. and Hazlett, C. (2020). Making sense of sensitivity: extending omitted variable bias. "
        "Journal of the Royal Statistical Society, Series B, 82(1), 39-67."
    ),
    "Fan, 1992": (
        "Fan, J. (1992). Design-adaptive nonparametric regression. Journal of the American Statistical "
        "Association, 87(420), 998-1004."
    ),
    "Hainmueller, 2012": (
        "Hainmueller, J. (2012). Entropy balancing for causal effects: a multivariate reweighting method to "
        "produce balanced samples in observational studies. Political Analysis, 20(1), 25-46."
    ),
    "Kennedy et al., 2017": (
        "Kennedy, E. H., Ma, Z., McHugh, M. D. and Small, D. S. (2017). Non-parametric methods for doubly "
        "robust estimation of continuous treatment effects. Journal of the Royal Statistical Society, Series"
        " B, 79(4), 1229-1245."
    ),
    "Robins et al., 2000": (
        "Robins, J. M., Hernán, M. Á. and Brumback, B. (2000). Marginal structural models and causal "
        "inference in epidemiology. Epidemiology, 11(5), 550-560."
    ),
    "Rubin and van der Laan, 2007": (
        "Rubin, D. and van der Laan, M. J. (2007). A doubly robust censoring unbiased transformation. The "
        "International Journal of Biostatistics, 3(1), Article 4."
    ),
    "Rubin, 1981": "Rubin, D. B. (1981). The Bayesian bootstrap. The Annals of Statistics, 9(1), 130-134.",
    "Rubin, 1987": "Rubin, D. B. (1987). Multiple Imputation for Nonresponse in Surveys. New York: Wiley.",
    "Stefanski and Boos, 2002": (
        "Stefanski, L. A. and Boos, D. D. (2002). The calculus of M-estimation. The American Statistician, "
        "56(1), 29-38."
    ),
    "Tübbicke, 2022": (
        "Tübbicke, S. (2022). Entropy balancing for continuous treatments. Journal of Econometric Methods, "
        "11(1), 71-89."
    ),
    "Vegetabile et al., 2021": (
        "Vegetabile, B. G., Griffin, B. A., Coffman, D. L., Cefalu, M., Robbins, M. W. and McCaffrey, D. F. "
        "(2021). Nonparametric estimation of population average dose-response curves using entropy balancing"
        " weights for continuous exposures. Health Services and Outcomes Research Methodology, 21(1), "
        "69-110."
    ),
    "Wang and Zubizarreta, 2020": (
        "Wang, Y. and Zubizarreta, J. R. (2020). Minimal dispersion approximately balancing weights: "
        "asymptotic properties and practical considerations. Biometrika, 107(1), 93-105."
    ),
}


def cite(*citations: str) -> str:
    """Keys of REFERENCES as one citation in brackets."""
    return f"({'; '.join(citations)})"

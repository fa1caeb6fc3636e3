import numpy as np
from scipy.stats import norm

from e2bstat import Balance

SLOPES = np.array([0.25, -0.15])


def distance_from_the_stabilised_weights(rows, **options):
    """For a normal linear dose, their log is quadratic in the dose and the confounders."""
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, 2))
    a = x @ SLOPES + rng.normal(size=rows)
    truth = norm.pdf(a, scale=np.sqrt(1 + SLOPES @ SLOPES)) / norm.pdf(a - x @ SLOPES)
    return np.mean(np.abs(Balance(a, x, **options).fit().weights - truth))


def test_rich_moments_give_the_stabilised_weights():
    rich = {"moments": 2, "marginal_moments": 2, "interactions": True}
    small, medium, large = (distance_from_the_stabilised_weights(n, **rich) for n in (1000, 20_000, 400_000))
    assert large < medium / 2 and medium < small
    assert large < 0.01 < 0.03 < distance_from_the_stabilised_weights(400_000)

"""What `fit`, `pool` and `load` return."""

from e2bstat.results.balance import BalanceResults
from e2bstat.results.horizons import HorizonResults
from e2bstat.results.modifier import ModifierResults
from e2bstat.results.pooled import PooledResults
from e2bstat.results.single import DoseResponseResults
from e2bstat.results.subgroups import SubgroupResults

__all__ = [
    "BalanceResults",
    "DoseResponseResults",
    "HorizonResults",
    "ModifierResults",
    "PooledResults",
    "SubgroupResults",
]

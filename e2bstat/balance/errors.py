"""The error for constraints that no weights can meet."""

from collections.abc import Sequence


class BalanceError(ValueError):
    """No weights meet the balance constraints.

    Parameters
    ----------
    message : str
        The cause and the remedy.
    terms, tolerance : optional
        The attributes below.

    Attributes
    ----------
    terms : tuple of str
        The terms at fault.
    tolerance : float or None
        The smallest `tolerance` that works, rounded up to two digits. None when a tolerance is no remedy.

    Examples
    --------
    >>> import numpy as np, e2bstat
    >>> dose = np.arange(10.0)
    >>> try:
    ...     e2bstat.Balance(dose, dose > 4).fit()
    ... except e2bstat.BalanceError as error:
    ...     print(error.tolerance)
    0.18
    """

    # The defaults let pickle rebuild the error from its message, and then restore the attributes.
    def __init__(self, message: str, terms: Sequence[str] = (), tolerance: float | None = None) -> None:
        super().__init__(message)
        self.terms = tuple(terms)
        self.tolerance = tolerance

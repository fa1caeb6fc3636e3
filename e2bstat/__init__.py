"""Dose-response curves from observational data, by End-to-End Balancing."""

from e2bstat import learn as learn
from e2bstat.balance import Balance as Balance
from e2bstat.core.errors import BalanceError as BalanceError

"""Formulas: their grammar, their terms and the values of their variables."""

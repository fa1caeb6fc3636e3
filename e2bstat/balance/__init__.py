"""Entropy balancing: its constraints, its dual and Newton's method, Theorem 2, and infeasible balance.

Start from `solve.py` (balance as requested) or `plan.py` (the default, which may relax it). Both build a
`Problem` (`problem.py`) and minimise its dual (`dual.py`, `newton.py`). docs/solver.md has the mathematics.
"""

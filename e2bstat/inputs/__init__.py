"""The user's formulas, frames and options, checked and typed. `source` is the way in."""

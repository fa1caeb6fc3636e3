"""From the user's arrays, frames and formulas to a validated `Study`. `e2bstat.source` is the way in."""

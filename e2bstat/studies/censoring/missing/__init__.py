"""Missing outcomes: censoring at one time, just before the outcome would have been measured."""

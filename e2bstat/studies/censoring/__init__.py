"""Censored times to an event, made an ordinary outcome with the same mean given the dose and confounders."""

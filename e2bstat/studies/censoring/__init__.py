"""Censored times to an event, as pseudo-outcomes with the same mean given the dose and the confounders."""

"""Counts of events in a time at risk, whose curve is a rate."""

"""Dose-response curves from observational data, by End-to-End Balancing."""

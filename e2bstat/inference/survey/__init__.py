"""Complex surveys: strata, units and replicate weights."""

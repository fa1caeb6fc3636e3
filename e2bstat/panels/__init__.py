"""What fixed effects change in a fit: its link, its clusters and its steps."""

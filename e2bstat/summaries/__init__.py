"""Results in words and tables: summaries, the methods paragraph and the report."""

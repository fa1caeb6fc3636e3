"""A curve that changes smoothly with one numeric column: a surface, fitted to all the rows."""

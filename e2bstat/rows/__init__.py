"""The rows of a study, seen one block at a time: in memory, in threads or on Dask."""

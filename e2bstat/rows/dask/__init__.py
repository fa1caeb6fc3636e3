"""Rows in Dask partitions. Importing its modules imports Dask."""

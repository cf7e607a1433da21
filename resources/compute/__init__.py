"""Executors that map tasks over local processes or a Dask cluster."""

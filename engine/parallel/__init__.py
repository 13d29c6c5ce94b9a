"""Running tasks on threads, processes or a dask cluster."""

"""One runner for every simulation: local cores or a Dask cluster, resumable, replayable."""

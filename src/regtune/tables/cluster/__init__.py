"""Files that are read part by part on Dask, by the readers that read one file in memory."""

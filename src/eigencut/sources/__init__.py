"""Arrays, files, tensors and Dask collections as blocks of rows."""

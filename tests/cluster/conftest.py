from tests.dask_cluster import cluster, cutting  # noqa: F401

from tests.support.cluster import cluster, cluster_postgres  # noqa: F401

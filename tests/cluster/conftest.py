from tests.cluster.support import fleet  # noqa: F401
from tests.support.cluster import cluster, cluster_postgres  # noqa: F401

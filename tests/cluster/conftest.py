from tests.cluster.support import fleet  # noqa: F401

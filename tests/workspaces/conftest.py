from tests.support.shop import shop  # noqa: F401

from tests.organization.studio import studio  # noqa: F401

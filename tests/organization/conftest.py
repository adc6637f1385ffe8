from tests.organization.studio import studio
from tests.workspaces.conftest import shop

__all__ = ["shop", "studio"]

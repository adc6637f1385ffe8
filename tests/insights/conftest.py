import pytest

from tests.insights.services import Mailbox, Webhook
from tests.support.browser import browser, page, visit  # noqa: F401
from tests.web.conftest import founder, tenant  # noqa: F401
from tests.workspaces.conftest import shop  # noqa: F401


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server


@pytest.fixture
def mailbox():
    with Mailbox() as server:
        yield server

import pytest

from tests.support.providers import Anthropic, Responses


@pytest.fixture
def claude():
    with Anthropic() as provider:
        yield provider


@pytest.fixture
def codex():
    with Responses() as provider:
        yield provider


@pytest.fixture(params=["claude", "codex"])
def provider(request):
    return request.getfixturevalue(request.param)

import pytest

from tests.support.chat_model import ChatModel


@pytest.fixture
def model():
    with ChatModel() as model:
        yield model

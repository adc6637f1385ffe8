import contextlib

import pytest
from django.db import connection

from cockpit.accounts import attempts
from cockpit.tenant.instance import only_sign_in_data


@pytest.fixture(autouse=True)
def no_earlier_attempts():
    attempts.limiter.cache_clear()


@pytest.fixture(params=["founder", "tenant"])
def mode(request, settings):
    """Call it once the scene is set. In tenant mode, a write of anything but sign-in data then fails the test."""
    with contextlib.ExitStack() as stack:

        def begin():
            if request.param == "tenant":
                settings.COCKPIT_MODE, settings.ROOT_URLCONF = "tenant", "cockpit.tenant.urls"
                stack.enter_context(connection.execute_wrapper(only_sign_in_data))
            return request.param

        yield begin

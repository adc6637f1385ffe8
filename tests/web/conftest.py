import contextlib

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client

from cockpit.accounts import attempts
from cockpit.tenant.instance import only_sign_in_data
from profiles.models import Tenant, TenantUser


@pytest.fixture
def founder(board):
    """The owner's browser."""
    client = Client()
    client.force_login(User.objects.get(username="owner"))
    return client


@pytest.fixture
def tenant(board):
    """The browser of a user of tenant `acme`."""
    user = User.objects.create_user("customer")
    TenantUser.objects.create(user=user, tenant=Tenant.objects.get_or_create(slug="acme")[0])
    client = Client()
    client.force_login(user)
    return client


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

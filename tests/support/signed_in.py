"""Django's test clients, signed in to the in-process `board`."""

import pytest
from django.contrib.auth.models import User
from django.test import Client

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

"""The admin site: profiles, users and tenants. Django finds this package by its name."""

from django.apps import apps
from django.contrib import admin

from cockpit.admin import profiles, tenants, users

__all__ = ["profiles", "tenants", "users"]

admin.site.site_header = admin.site.site_title = "Hermes Cockpit"
admin.site.index_title = "Profiles, users and tenants"
apps.get_app_config("auth").verbose_name = "Sign-in"
apps.get_app_config("profiles").verbose_name = "Workers and customers"

"""Connecting Hermes Agent's profiles to this cockpit, and undoing that."""

from cockpit.hermes_setup.connecting import connect, disconnect, refresh_plugins

__all__ = ["connect", "disconnect", "refresh_plugins"]

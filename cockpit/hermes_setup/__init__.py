"""Connecting Hermes Agent's profiles to this cockpit, and undoing that."""

from cockpit.hermes_setup.connecting import connect, disconnect, dispatching_profiles, refresh_plugins

__all__ = ["connect", "disconnect", "dispatching_profiles", "refresh_plugins"]

"""Checks of an installation. They change nothing, and call no model."""

"""Telling founders of what needs them."""

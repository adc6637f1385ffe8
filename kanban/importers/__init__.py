"""Bringing data in and out. An import prepares every row on a `Stage`, and then stores them in one transaction."""

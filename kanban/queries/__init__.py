"""Reads. Nothing here writes, or takes the write lock."""

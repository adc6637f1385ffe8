"""Importing a Hermes home: its boards, with all that is on them, and the names of its profiles."""

from kanban.importers.hermes.home import find_home
from kanban.importers.hermes.importing import import_home

__all__ = ["find_home", "import_home"]

"""The cockpit's own export: a ZIP archive of JSON Lines and files. docs/export-format.md describes it."""

from kanban.importers.export.reading import import_export
from kanban.importers.export.writing import write_export

__all__ = ["import_export", "write_export"]

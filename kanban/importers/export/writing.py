"""Writing an export. It takes no lock, and sees the database as it was at one moment."""

import base64
import io
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.utils import timezone

from kanban.folders import home, run_folder, runs_root
from kanban.importers.export import format
from kanban.importers.report import Report
from kanban.models import Attachment, Run, StoredFile
from kanban.redaction import masker, redact_chunks, redact_row
from kanban.storage.files import open_file
from kanban.transaction import one_moment
from profiles.models import Variable

_CHUNK_ROWS = 200


def write_export(target: Path, report: Report, *, written_by: str) -> None:
    """The file appears only once it is whole, and only its owner can read it."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".cockpit-export-") as drafts:
        draft = Path(drafts, "export.zip")
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive, one_moment():
                rows = {label: _write_table(archive, label, report) for label in format.EXPORTED}
                files = sum(_write_file(archive, path, report) for path in _files(report))
                manifest = format.Manifest(
                    format="hermes-cockpit-export",
                    version=format.VERSION,
                    written_by=written_by,
                    written_at=timezone.now().isoformat(timespec="seconds"),
                    rows=rows,
                    files=files,
                )
                archive.writestr(format.MANIFEST, manifest.model_dump_json(indent=2) + "\n")
                for profile, name in Variable.objects.filter(secret=True).values_list("profile_id", "name"):
                    report.note("A secret variable is left out", f"{profile}: {name}")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    count(report, manifest)


def count(report: Report, manifest: format.Manifest) -> None:
    for noun in ("board", "card", "link", "comment", "event", "run"):
        report.counts[noun] = manifest.rows.get(f"kanban.{noun}", 0)
    report.counts.update(profile=manifest.rows.get("profiles.profile", 0), file=manifest.files)


def _write_table(archive: zipfile.ZipFile, label: str, report: Report) -> int:
    rows = apps.get_model(label)._default_manager.order_by("pk")
    if label in format.SECRET_ROWS:
        rows = rows.exclude(format.SECRET_ROWS[label])
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_as_text).encode
    total: int = rows.count()
    using = masker()
    member = archive.open(format.table_file(label), "w", force_zip64=True)
    # A lone surrogate can only be inside a JSON string, where this spells it as JSON does.
    with io.TextIOWrapper(member, encoding="utf-8", errors="backslashreplace", newline="\n") as lines:
        for done, row in enumerate(rows.values(*format.fields_of(label)).iterator(_CHUNK_ROWS)):
            lines.write(f"{encode(redact_row(row, using))}\n")
            report.progress(label, done, total)
    return total


def _as_text(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime) else str(value)


def _files(report: Report) -> Iterator[Path]:
    for attachment in Attachment.objects.only("card_id", "key").iterator():
        yield attachment.path
    if settings.COCKPIT_CLUSTER:
        stored = StoredFile.objects.exclude(run=None).order_by("name").values_list("name", flat=True)
        yield from (home() / name for name in stored.iterator() if format.LOG.fullmatch(name))
        return
    with_folder = {path.name for path in runs_root().glob("*")}
    for done, run_id in enumerate(Run.objects.values_list("id", flat=True).iterator()):
        logs = sorted(run_folder(run_id).glob("*/std*")) if str(run_id) in with_folder else []
        yield from (path for path in logs if format.LOG.fullmatch(str(path.relative_to(home()))))
        report.progress("logs", min(done, len(with_folder)), len(with_folder))


def _write_file(archive: zipfile.ZipFile, path: Path, report: Report) -> bool:
    name = str(path.relative_to(home()))
    try:
        is_there = settings.COCKPIT_CLUSTER or (path.is_file() and not path.is_symlink())
        source = open_file(path) if is_there else None
    except (FileNotFoundError, PermissionError):
        source = None
    if source is None:
        report.note("A file that is missing or unreadable is left out", name)
        return False
    with source, archive.open(name, "w", force_zip64=True) as member:
        if format.LOG.fullmatch(name):
            member.writelines(redact_chunks(iter(lambda: source.read(1 << 20), b""), masker()))
        else:
            shutil.copyfileobj(source, member)
    return True

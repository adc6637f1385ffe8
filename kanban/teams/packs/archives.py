"""Hermes profile archives. One is read into memory and never unpacked, so no name in it can reach the disk unseen."""

import gzip
import io
import re
import tarfile
import zlib
from dataclasses import dataclass, field
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from kanban.flow.fields import MAX_TEXT
from kanban.parsing.yaml_text import FRONT_MATTER
from kanban.teams.packs.schema import PackSkill, malformed
from profiles.hermes_home import parse_settings

MAX_BYTES = 100 * 2**20
MAX_UNPACKED_BYTES = 250 * 2**20
MAX_ENTRIES = 20_000
CONFIG = "config.yaml"

# Hermes starts nothing from these by itself. Plugins, hooks, cron jobs, .env and home/ it does.
_INERT = ("SOUL.md", CONFIG, "profile.yaml", ".no-bundled-skills", "memories", "skills", "skins", "plans", "workspace")
_LITTER = re.compile(r"\._.*|\.DS_Store|__MACOSX|Thumbs\.db")


@dataclass
class Archive:
    files: dict[str, bytes] = field(default_factory=dict)  # By path within the profile.
    executable: set[str] = field(default_factory=set)
    left_out: set[str] = field(default_factory=set)

    def text(self, path: str) -> str:
        text = self.files.get(path, b"").decode("utf-8-sig", "replace")
        return text.replace("\r\n", "\n").replace("\0", "").strip()

    @property
    def description(self) -> str:
        return str(_mapping(self.text("profile.yaml")).get("description") or "")

    @property
    def skills(self) -> list[PackSkill]:
        """Without those that come with Hermes, which every export carries."""
        bundled = {line.partition(":")[0] for line in self.text("skills/.bundled_manifest").splitlines()}
        found = {}
        for path in sorted(self.files):
            if re.fullmatch(r"skills/([^./][^/]*/)+SKILL\.md", path):
                text = self.text(path)
                head = FRONT_MATTER.match(text)
                facts = _mapping(head[1]) if head else {}
                name = " ".join(str(facts.get("name") or "").split())[:200] or PurePosixPath(path).parent.name[:200]
                content = text[head.end() if head else 0 :].strip()
                about = str(facts.get("description") or "")
                if name not in bundled:
                    found[name] = PackSkill(name=name, description=about[:MAX_TEXT], content=content[:MAX_TEXT])
        return list(found.values())

    def packed(self, name: str) -> bytes:
        """As an archive again, of plain files under one folder."""
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1) as tar:
            for path, content in self.files.items():
                entry = tarfile.TarInfo(f"{name}/{path}")
                entry.size, entry.mode = len(content), 0o755 if path in self.executable else 0o644
                tar.addfile(entry, io.BytesIO(content))
        return buffer.getvalue()


def is_archive(content: bytes) -> bool:
    """Some browsers undo the compression of a download."""
    return content[:2] == b"\x1f\x8b" or content[257:263] in (b"ustar\0", b"ustar ")


def read_archive(content: bytes, source: str, *, trusted: bool = False) -> Archive:
    try:
        if content[:2] == b"\x1f\x8b":
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_UNPACKED_BYTES + 1)
        _check_size(len(content))
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
            archive = _gather(tar, trusted)
    except (tarfile.TarError, OSError, EOFError, zlib.error) as error:
        raise malformed(source, f"The archive is damaged or cut short ({error}). Export it again.") from None
    except ValueError as error:
        raise malformed(source, str(error)) from None
    if not archive.files.keys() & {"SOUL.md", CONFIG, "profile.yaml"}:
        raise malformed(source, "Expected a folder with SOUL.md or config.yaml, as `hermes profile export` writes.")
    return archive


def _gather(tar: tarfile.TarFile, trusted: bool) -> Archive:
    archive, tops, size = Archive(), set(), 0
    for count, entry in enumerate(tar, 1):
        _check_size(size := size + entry.size, count)
        parts = _parts(entry.name)
        if entry.isdir() or not parts or any(map(_LITTER.fullmatch, parts)):
            continue
        tops.add(parts[0])
        if len(parts) < 2 or len(tops) > 1:
            raise ValueError("Expected everything in it under one folder, as `hermes profile export` writes.")
        path = "/".join(parts[1:])
        if not (entry.isfile() and (file := tar.extractfile(entry))):
            archive.left_out.add(f"the link {path}")
        elif trusted or parts[1] in _INERT:
            archive.files[path] = file.read()
            archive.executable |= {path} if entry.mode & 0o100 else set()
        elif entry.size:
            archive.left_out.add(parts[1] + "/" * (len(parts) > 2))
    folders = {str(folder) for path in archive.files for folder in PurePosixPath(path).parents}
    if both := folders & archive.files.keys():
        raise ValueError(f"{min(both)[:200]!r} is both a file and a folder in it. Export it again.")
    return archive


def _parts(name: str) -> tuple[str, ...]:
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or PureWindowsPath(name).drive:
        raise ValueError(f"Its entry {name[:200]!r} leads outside its folder.")
    if re.search("[\x00-\x1f\ud800-\udfff]", name):
        raise ValueError(f"The name of its entry {name[:200]!a} is not plain UTF-8 text. Rename that.")
    return path.parts


def _check_size(size: int, count: int = 0) -> None:
    if size > MAX_UNPACKED_BYTES or count > MAX_ENTRIES:
        limits = f"{MAX_UNPACKED_BYTES // 2**20} MiB or {MAX_ENTRIES:,} entries"
        raise ValueError(f"Unpacked, it is over the limit of {limits}. Export it without its sessions and logs.")


def _mapping(text: str) -> dict[str, Any]:
    """Hermes too goes on without a description that it cannot read."""
    return {name: value for name, value in parse_settings(text).items() if isinstance(value, str | int)}

import gzip
import io
import json
import os
import tarfile

import pytest

from cockpit.care import archive
from kanban.errors import RefusalError

MANIFEST = archive.Manifest(
    product="hermes-cockpit", format=1, version="1", made_at="now", engine="sqlite", migrations=[], has_files=True
)


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "notes.txt").write_text("precious words")
    (folder / "noise").write_bytes(os.urandom(100_000))
    return folder


def packed(folder):
    file = folder.with_name("backup.tar.gz")
    with archive.writing(file, MANIFEST) as writer:
        writer.add_path("files", folder)
    return file


def unpacked(file):
    into = file.with_name("unpacked")
    into.mkdir()
    archive.unpack(file, into)
    return into / "files"


def rewritten(file, change):
    with tarfile.open(file) as tar:
        entries = [(entry, tar.extractfile(entry).read() if entry.isfile() else b"") for entry in tar]
    with tarfile.open(file, "w:gz") as tar:
        for entry, content in change(entries):
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return file


def entry(name, kind=tarfile.REGTYPE, link=""):
    made = tarfile.TarInfo(name)
    made.type, made.linkname = kind, link
    return made, b""


def test_odd_names_modes_and_empty_folders_come_back_and_pipes_are_left_out(folder):
    names = ["line\nbreak", "é" * 120, os.fsdecode(b"not-utf8-\xff"), "-rf"]
    for name in names:
        (folder / name).write_bytes(os.fsencode(name))
    (folder / "notes.txt").chmod(0o750)
    (folder / "empty").mkdir()
    os.mkfifo(folder / "pipe")
    copy = unpacked(packed(folder))
    assert [(copy / name).read_bytes() for name in names] == list(map(os.fsencode, names))
    assert (copy / "notes.txt").stat().st_mode & 0o777 == 0o750
    assert (copy / "empty").is_dir() and not (copy / "pipe").exists()


def test_a_link_is_kept_as_a_link_and_never_followed(folder, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/diary").write_text("not the cockpit's")
    (folder / "to-folder").symlink_to(tmp_path / "outside")
    (folder / "to-file").symlink_to(tmp_path / "outside/diary")
    file = packed(folder)
    assert b"not the cockpit's" not in gzip.decompress(file.read_bytes())
    assert (unpacked(file) / "to-folder").readlink() == tmp_path / "outside"


def test_a_backup_that_fails_leaves_the_earlier_one_and_no_draft(folder):
    file = packed(folder)
    before = file.read_bytes()
    with pytest.raises(KeyboardInterrupt), archive.writing(file, MANIFEST):
        raise KeyboardInterrupt
    assert file.read_bytes() == before
    assert sorted(path.name for path in file.parent.iterdir()) == ["backup.tar.gz", "folder"]


@pytest.mark.parametrize("lost", [1, 8, 2000, 60_000])
def test_a_backup_that_was_cut_short_is_refused(folder, lost):
    file = packed(folder)
    file.write_bytes(file.read_bytes()[:-lost])
    with pytest.raises(RefusalError, match="cut short"):
        unpacked(file)


@pytest.mark.parametrize(
    "change",
    [
        lambda entries: [(each, content.replace(b"precious", b"altered!")) for each, content in entries],
        lambda entries: [pair for pair in entries if pair[0].name != "files/notes.txt"],
        lambda entries: [*entries, entry("files/added")],
        lambda entries: entries[:-1],
    ],
    ids=["altered", "removed", "added", "no-checksums"],
)
def test_a_backup_that_was_changed_is_refused(folder, change):
    with pytest.raises(RefusalError, match=r"damaged.*checksum"):
        unpacked(rewritten(packed(folder), change))


@pytest.mark.parametrize("way", ["dots", "absolute", "through-link", "onto-link", "hard-link"])
def test_no_member_is_written_outside_the_folder(folder, tmp_path, way):
    stray = tmp_path / "stray"
    members = {
        "dots": [entry("files/../../stray")],
        "absolute": [entry(str(stray))],
        "through-link": [entry("files/link", tarfile.SYMTYPE, str(tmp_path)), entry("files/link/stray")],
        "onto-link": [entry("files/link", tarfile.SYMTYPE, str(stray)), entry("files/link")],
        "hard-link": [entry("files/link", tarfile.LNKTYPE, str(folder / "notes.txt"))],
    }[way]
    with pytest.raises(RefusalError, match=r"not a place inside|not a file"):
        unpacked(rewritten(packed(folder), lambda entries: entries + members))
    assert not stray.exists()


@pytest.mark.parametrize("content", [b"", b"plain text", gzip.compress(b"text" * 999), gzip.compress(bytes(10240))])
def test_another_kind_of_file_is_not_a_backup(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(RefusalError, match="is not a backup"):
        archive.read_manifest(tmp_path / "file")


def test_a_later_format_names_the_version_to_install(folder):
    later = json.dumps({"product": "hermes-cockpit", "format": 2, "version": "9.0"}).encode()
    with pytest.raises(RefusalError, match=r"newer Hermes Cockpit \(9.0\)"):
        archive.read_manifest(rewritten(packed(folder), lambda entries: [(entries[0][0], later)]))

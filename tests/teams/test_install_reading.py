"""Reading packs and archives, sound and unsound."""

import gzip
import json
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from kanban import fetching
from kanban.errors import RefusalError
from kanban.teams.packs import archives
from kanban.teams.packs.reading import read_pack
from tests.teams.packs import agent_pack, install, save, save_archive, team_pack

pytestmark = pytest.mark.usefixtures("db")


def with_member(tmp_path, pack):
    members = [{"role": "qa", "summary": "Checks.", "pack": pack}]
    return save(tmp_path / "packs" / "teams" / "crew.json", team_pack(members=members))


def entry(name, **facts):
    made = tarfile.TarInfo(name)
    for fact, value in facts.items():
        setattr(made, fact, value)
    return made


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format": "other"}, "format: expected 'mybot.farm/team-pack' or 'mybot.farm/agent-pack', and found 'other'."),
        ({"slug": "../up"}, "slug: '../up' is not a valid name"),
        ({"slug": None}, "slug: it is missing, and text is expected."),
        ({"members": {}}, "members: expected a list, and found an object."),
        ({"members": []}, "members: expected at least one"),
        ({"members": [{"pack": "a"}]}, "members[0].role: it is missing, and text is expected."),
        ({"members": [{"role": "a", "pack": 7}]}, "members[0].pack: expected a path, a slug, a URL or an agent pack"),
        ({"members": [{"role": "a", "pack": agent_pack("a", skills=[3])}]}, "members[0].pack.skills[0]: expected an o"),
        ({"members": [{"role": "a", "pack": "a"}, {"role": "b", "pack": "a"}]}, "members[1].pack: expected a pack of"),
        ({"members": [{"role": "a", "pack": "../../../a.json"}]}, "members[0].pack: expected a path inside"),
        ({"skills": [{"name": "a", "content": "\0"}]}, "skills[0].content: it holds a NUL"),
        ({"skills": [{"name": "a", "content": "b"}] * 2}, "two of its skills are named 'a'"),
        ({"shared": {"gettingStarted": []}}, "shared.gettingStarted: expected text, and found a list."),
    ],
)
def test_a_malformed_pack_is_refused_with_the_path_of_its_field(board, data_folder, fields, message):
    with pytest.raises(RefusalError) as refusal:
        install(team_pack() | fields)
    assert message in str(refusal.value)
    assert not (data_folder / "teams").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n"slug": }', "line 2, column 9"),
        (b"", "line 1, column 1"),
        (b"[]", "Expected a JSON object, and found a list"),
        (b'{"slug": "a", "slug": "b"}', "gives 'slug' twice"),
        (b'{"slug": "caf\xe9"}', "Save it as UTF-8"),
        pytest.param(b"[" * 100_000, "cannot be read as JSON", id="deep"),
        (gzip.compress(b"no tar", mtime=0), "damaged or cut short"),
    ],
)
def test_a_file_that_is_no_pack_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "pack.json").write_bytes(content)
    with pytest.raises(RefusalError, match=message):
        read_pack(tmp_path / "pack.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_pack_saved_on_windows_reads_the_same(tmp_path, encoding):
    pack = team_pack(shared={"memory": ["Idée → carte"]})
    (tmp_path / "saved.json").write_text(json.dumps(pack, indent=1, ensure_ascii=False), encoding, newline="\r\n")
    assert read_pack(tmp_path / "saved.json") == read_pack(save(tmp_path / "clean.json", pack))


@pytest.mark.parametrize(
    "reference", ["agents/probe.json", "../agents/probe.json", "agents\\probe.json", "probe", "Probe"]
)
def test_a_member_is_found_by_its_path_from_the_packs_folder_or_by_its_slug(tmp_path, reference):
    save(tmp_path / "packs" / "agents" / "probe.json", agent_pack("probe"))
    reading = read_pack(with_member(tmp_path, reference))
    assert ([(seat.name, seat.origin) for seat in reading.blueprint.seats], reading.notes) == (
        [("probe", "agent pack")],
        [],
    )


def test_a_member_whose_file_is_missing_is_made_from_its_role_and_summary(tmp_path):
    reading = read_pack(with_member(tmp_path, "teams/crew/crew-smoke.hermes.tar.gz"))
    [seat] = reading.blueprint.seats
    assert (seat.name, seat.instructions) == ("crew-smoke", "You are the qa of the team Crew. Checks.")
    assert "was not found, so crew-smoke is made from its role and summary" in reading.notes[0]


def test_an_upgrade_that_lacks_a_members_file_keeps_what_that_gave(board, tmp_path):
    file = save(tmp_path / "packs" / "agents" / "probe.json", agent_pack("probe"))
    install(with_member(tmp_path, "probe"))
    file.unlink()
    assert install(with_member(tmp_path, "probe")).members.get().profile.instructions == "Works as the probe."


def test_a_url_is_fetched_only_on_the_founders_say(tmp_path, monkeypatch):
    save_archive(tmp_path / "site" / "smoke.hermes.tar.gz")
    asked = []

    class Site(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Site, directory=tmp_path / "site")) as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        pack = with_member(tmp_path, f"http://127.0.0.1:{site.server_port}/smoke.hermes.tar.gz?v=1")
        with pytest.raises(RefusalError, match=r"members\[0\].pack: 127.0.0.1 is a private or local address"):
            read_pack(pack, download=True)
        monkeypatch.setattr(fetching, "is_public", lambda address: address == "127.0.0.1")
        assert (read_pack(pack).blueprint.seats[0].origin, asked) == ("role", [])
        [seat] = read_pack(pack, download=True).blueprint.seats
        site.shutdown()
    assert (seat.name, seat.persona) == ("smoke", "You write labels.")


@pytest.mark.parametrize("name", ["scribe.hermes.tar.gz", "Scribe.tgz", "scribe.hermes.tar (1).gz"])
def test_an_archive_names_its_profile_and_gives_its_own_skills(tmp_path, name):
    files = {
        "skills/writing/label/SKILL.md": "\ufeff---\r\nname: label\r\ndescription: Labels.\r\n---\r\nBe brief.\r\n",
        "skills/stock/SKILL.md": "Comes with Hermes.",
        "skills/.bundled_manifest": "stock:0123\n",
        "memories/MEMORY.md": "Open on Saturdays.",
    }
    [seat] = read_pack(save_archive(tmp_path / name, files, "./other", [entry("._other")])).blueprint.seats
    assert (seat.name, seat.instructions) == ("scribe", "You write labels.\n\nOpen on Saturdays.")
    assert [(each.name, each.description, each.content) for each in seat.skills] == [("label", "Labels.", "Be brief.")]


@pytest.mark.parametrize("name", ["exported/../../out", "{}/out", "exported\\..\\..\\out", "C:/out"])
def test_an_archive_that_leads_outside_its_folder_is_refused(tmp_path, name):
    with pytest.raises(RefusalError, match="leads outside its folder"):
        read_pack(save_archive(tmp_path / "a.tar.gz", entries=[entry(name.format(tmp_path))]))


def test_links_are_left_out_of_an_archive_even_when_it_is_trusted(tmp_path):
    link = entry("exported/skills/out", type=tarfile.SYMTYPE, linkname=str(tmp_path))
    archive = read_pack(save_archive(tmp_path / "a.tar.gz", entries=[link]), trusted=True).archives["a"]
    assert (sorted(archive.files), archive.left_out) == (["SOUL.md", "config.yaml"], {"the link skills/out"})


def test_an_archive_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(RefusalError, match="over the limit of 1 MiB"):
        read_pack(save_archive(tmp_path / "a.tar.gz", {"plans/big": "0" * 2**21}))

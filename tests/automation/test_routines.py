import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from kanban.errors import RefusalError
from kanban.jobs import mirror_work
from kanban.jobs.runner import run_job
from kanban.models import Card, Event, Firing, Job, Routine
from kanban.routines import firing
from kanban.teams.folder import team_folder
from profiles.models import Profile
from tests.support.board import fresh
from tests.teams.crews import BUILDER, PASS, QA, PlayedCrew

PARIS = ZoneInfo("Europe/Paris")


class Clock:
    """Django's time, with a dispatcher that runs each job as it falls due."""

    def __init__(self, monkeypatch):
        self.now = datetime(2030, 1, 7, tzinfo=UTC)
        clock = self

        class Simulated(datetime):
            @classmethod
            def now(cls, tz=None):
                clock.now += timedelta(microseconds=1)
                return clock.now

        monkeypatch.setattr(timezone, "datetime", Simulated)

    def set(self, text):
        self.now = datetime.fromisoformat(text).replace(tzinfo=PARIS).astimezone(UTC)

    def run_until(self, text):
        end = datetime.fromisoformat(text).replace(tzinfo=PARIS).astimezone(UTC)
        while (
            job := Job.objects.filter(kind__in=("routine", "mirror_work"), due_at__lte=end).order_by("due_at").first()
        ):
            self.now = max(self.now, job.due_at)
            run_job(job)
            assert not Job.objects.filter(failures__gt=0).exists()
        self.now = end


@pytest.fixture
def clock(board, monkeypatch):
    board.do("set-board", slug="main", time_zone="Europe/Paris")
    return Clock(monkeypatch)


def turns(name):
    firings = Firing.objects.filter(routine__name=name).order_by("id")
    return [f"{each.at.astimezone(PARIS):%d %H:%M%z}"[:-2] for each in firings]


def outcomes(name):
    return list(Firing.objects.filter(routine__name=name).order_by("id").values_list("outcome", flat=True))


def add(board, name, schedule, **values):
    return board.do("add-routine", name=name, schedule=schedule, **values or {"action": "standup"})


def test_a_week_with_the_spring_change_and_a_day_of_downtime(board, clock):
    clock.set("2030-03-28 00:00")
    for name, schedule in {"morning": "0 8 * * *", "twice": "0 12,18 * * *", "night": "30 2 * * *"}.items():
        add(board, name, schedule)
    add(board, "weekly", "0 9 * * mon")
    clock.run_until("2030-04-01 07:00")
    clock.set("2030-04-02 07:00")
    clock.run_until("2030-04-04 00:00")

    assert turns("morning") == [
        *("28 08:00+01", "29 08:00+01", "30 08:00+01", "31 08:00+02"),
        *("02 07:00+02", "02 08:00+02", "03 08:00+02"),
    ]
    assert turns("twice") == [
        *(f"{day} {hour}:00+01" for day in (28, 29, 30) for hour in (12, 18)),
        *("31 12:00+02", "31 18:00+02", "02 07:00+02", "02 12:00+02", "02 18:00+02", "03 12:00+02", "03 18:00+02"),
    ]
    # There is no 02:30 on the 31st.
    assert turns("night") == [
        *("28 02:30+01", "29 02:30+01", "30 02:30+01", "31 03:00+02"),
        *("01 02:30+02", "02 07:00+02", "03 02:30+02"),
    ]
    assert turns("weekly") == ["02 07:00+02"]


def test_the_autumn_change_repeats_no_daily_routine_and_skips_no_hourly_one(board, clock):
    clock.set("2030-10-27 00:45")
    add(board, "night", "30 2 * * *")
    add(board, "hourly", "30 * * * *")
    clock.run_until("2030-10-27 02:45")
    # In the repeated hour, before its second 02:30.
    clock.now += timedelta(minutes=25)
    board.do("set-board", slug="main", time_zone="Europe/Paris")
    clock.run_until("2030-10-27 04:00")
    assert turns("night") == ["27 02:30+02"]
    assert turns("hourly") == ["27 01:30+02", "27 02:30+02", "27 02:30+01", "27 03:30+01"]


def test_a_card_routine_never_overlaps_and_is_quiet_until_something_else_changes(board, clock):
    clock.set("2030-01-07 00:00")
    add(board, "digest", "0 9 * * *", title="Write the digest", assignee="writer")
    add(board, "other", "0 10 * * *", title="Tidy up")
    clock.run_until("2030-01-08 12:00")
    run = board.claim()
    helper = board.card("A part", actor=run, assignee="builder")
    board.complete(run)
    clock.run_until("2030-01-09 12:00")
    board.do("discard", helper)
    clock.run_until("2030-01-10 12:00")
    board.card("News")
    clock.run_until("2030-01-11 12:00")
    assert outcomes("digest") == ["acted", "skipped", "skipped", "quiet", "acted"]
    made = Card.objects.filter(title="Write the digest").order_by("created_at")
    assert [(card.status, card.assignee_id) for card in made] == [("done", "writer"), ("ready", "writer")]


def test_a_quiet_turn_leaves_no_event_and_always_overrides_it(board, clock):
    add(board, "standup", "@daily")
    events = Event.objects.count()
    clock.run_until("2030-01-09 12:00")
    assert (outcomes("standup"), Event.objects.count()) == (["quiet", "quiet"], events)
    card = board.card("Open work")
    board.do("edit-routine", name="standup", always="on")
    clock.run_until("2030-01-11 12:00")
    assert outcomes("standup")[2:] == ["acted", "acted"]
    assert Firing.objects.first().text == f"In triage: 1\n  {card.id} Open work"


def test_a_crash_while_firing_neither_loses_nor_doubles_the_card(board, clock, monkeypatch):
    add(board, "digest", "0 9 * * *", title="Digest", always=True)
    clock.set("2030-01-07 09:00")
    with monkeypatch.context() as patch:
        patch.setattr(firing, "_forget_old_firings", lambda *_: 1 / 0)
        run_job(Job.objects.get(kind="routine"))
    assert not Card.objects.exists()
    job = Job.objects.get(kind="routine")
    run_job(job)
    run_job(job)
    assert (Card.objects.count(), outcomes("digest")) == (1, ["acted"])


def test_running_now_editing_pausing_and_removing(board, clock):
    add(board, "digest", "0 9 * * *", title="Digest")
    due = Routine.objects.get().due_at
    assert board.do("run-routine", name="digest").text.startswith("Made t_")
    with pytest.raises(RefusalError, match="is still in triage"):
        board.do("run-routine", name="digest")
    clock.set("2030-01-07 10:00")
    board.do("edit-routine", name="digest", title="Renamed")
    board.do("set-board", slug="main", time_zone="Europe/Paris")
    assert Routine.objects.get().due_at == due
    board.do("edit-routine", name="digest", paused="on")
    clock.run_until("2030-01-10 12:00")
    assert "Fri 2030-01-11 09:00 Europe/Paris" in board.do("edit-routine", name="digest", paused="off").text
    board.do("set-board", slug="main", time_zone="Asia/Tokyo")
    assert Routine.objects.get().due_at == datetime(2030, 1, 11, tzinfo=UTC)
    board.do("remove-routine", name="digest")
    clock.run_until("2030-01-20 12:00")
    assert (Card.objects.count(), Job.objects.filter(kind="routine").count()) == (1, 0)
    assert fresh(Card.objects.get()).title == "Digest"


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"schedule": "every day"}, "five fields"),
        ({"schedule": "* * * * * *"}, "five fields"),
        ({"schedule": "61 8 * * *"}, "bad minute"),
        ({"schedule": "0 0 30 2 *"}, "bad day-of-month"),
        ({"title": ""}, "needs its --title"),
        ({"assignee": "nobody"}, "nobody"),
        ({"action": "harvest", "title": ""}, "team's board"),
        ({"action": "standup"}, "makes no card"),
    ],
)
def test_a_faulty_routine_is_refused_with_its_cause(board, values, cause):
    with pytest.raises(RefusalError, match=cause):
        board.do("add-routine", **{"name": "it", "schedule": "0 8 * * *", "title": "Work"} | values)
    assert not Routine.objects.exists()


@pytest.mark.parametrize(
    "notes",
    [b"", b"# Mine\nno line end", b"\xef\xbb\xbf# Mine\r\n\r\n- caf\xe9\r\n", b"a\n" + mirror_work.START + b"\nmine\n"],
)
def test_mirroring_keeps_every_byte_of_the_founders_notes(tmp_path, notes):
    path = tmp_path / "WORK.md"
    path.write_bytes(notes)
    mirror_work.mirror(path, ["- one"])
    path.write_bytes(path.read_bytes() + b"Later notes.\n")
    mirror_work.mirror(path, ["- two \\1"])
    written = path.read_bytes()
    assert written.startswith(notes)
    assert written.endswith(b"Later notes.\n")
    assert (written.count(b"- one"), written.count(b"- two \\1"), written.count(b"## Shipped")) == (0, 1, 1)


def test_a_teams_week_of_routines(board, clock):
    Profile.objects.filter(name="owner").update(time_zone="Europe/Paris")
    clock.set("2030-03-28 00:00")
    crew = PlayedCrew(board)
    work = team_folder("crew") / "WORK.md"
    notes = work.read_text() + "\n- Ask about <dark> mode.\n"
    work.write_text(notes)
    clock.run_until("2030-03-29 09:00")
    assert work.read_text() == notes

    build = crew.built(title="A *greeting* page")
    crew.do("discard", crew.open_card())
    clock.run_until("2030-03-29 13:00")
    crew.finish(QA, PASS)
    clock.run_until("2030-04-01 07:00")
    clock.set("2030-04-02 07:00")
    clock.run_until("2030-04-04 00:00")

    assert crew.steps() == [("build", "done"), ("qa", "done")]
    assert work.read_text().startswith(notes)
    assert f"- 2030-03-29 {build.id} A \\*greeting\\* page" in work.read_text()
    acted = Firing.objects.filter(outcome="acted").order_by("id")
    assert [(each.routine.name, f"{each.at.astimezone(PARIS):%d %H:%M}") for each in acted] == [
        ("qa-sweep", "29 12:00"),
        ("harvest", "29 21:00"),
        ("standup", "30 08:00"),
    ]
    assert turns("harvest") == [
        *("28 21:00+01", "29 21:00+01", "30 21:00+01", "31 21:00+02"),
        *("02 07:00+02", "02 21:00+02", "03 21:00+02"),
    ]
    assert (len(turns("standup")), len(turns("qa-sweep"))) == (7, 13)


def test_work_that_a_routine_started_is_harvested_and_summed_up(board, clock):
    crew = PlayedCrew(board)
    board.do("add-routine", board="crew", name="tidy", schedule="@yearly", title="Tidy up", assignee=BUILDER)
    board.do("run-routine", board="crew", name="tidy")
    assert crew.steps() == [("build", "ready")]
    crew.finish(BUILDER)
    crew.finish(QA, PASS)
    clock.run_until("2030-01-09 00:00")
    assert "Tidy up" in (team_folder("crew") / "WORK.md").read_text()
    assert outcomes("standup") == ["acted", "quiet"]


@pytest.mark.parametrize("schedule", ["0 9 * * *", "0 9 L * *", "0 9 LW * *", "0 9 * * 5#2", "0 9 * * 5L"])
def test_the_page_gives_times_in_the_boards_zone(board, clock, schedule):
    add(board, "morning", schedule)
    client = Client()
    client.force_login(User.objects.get(username="owner"))
    assert re.search(r"Next <time[^>]*>\d+ Jan, 09:00", client.get("/b/main/automation/").text)


def test_a_teams_board_links_to_its_team(board):
    PlayedCrew(board)
    client = Client()
    client.force_login(User.objects.get(username="owner"))
    assert ['href="/teams/crew/"' in client.get(f"/b/{slug}/").text for slug in ("crew", "main")] == [True, False]

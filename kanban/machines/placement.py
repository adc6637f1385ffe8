"""Which worker may run a card. It is one more kind of hold on top of the slots, which count across all workers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from kanban.dispatch.holds import Hold
from kanban.dispatch.slots import Slots
from kanban.folders import machine_id
from kanban.machines import fleet
from kanban.models import Card, Machine, Resume, Status
from kanban.models.machine import CardLabel
from kanban.prepared import prepared
from profiles.models import Fallback, Profile

_agents = prepared(lambda: Profile.objects.values_list("name", "engine", "labels"))
_lent_engines = prepared(lambda: Fallback.objects.values_list("profile", "lender__engine"))
_max_runs = prepared(lambda machine: Machine.objects.filter(id=machine).values_list("max_runs", flat=True))
_READY = Q(status=Status.READY)


def slots_on(machine: Machine) -> Slots:
    """For granting one to this machine."""
    return WorkerSlots(machine.id) if settings.COCKPIT_CLUSTER else Slots(machine.id, machine.max_runs)


def slots_anywhere() -> Slots:
    """For saying why something waits."""
    if settings.COCKPIT_CLUSTER:
        return FleetSlots()
    return Slots(machine_id(), next(iter(_max_runs(machine_id())), settings.COCKPIT_MAX_RUNS))


def lender_for(slots: Slots, owner: Profile, tried: Iterable[str]) -> Profile:
    """The next step of the owner's chain, which must have a usable one. A step that no worker can run is passed."""
    usable, passed = slots.usable_chain(owner), set(tried)
    untried = [step for step in usable if step.name not in passed] or usable
    offered = slots.engines_for(owner) if isinstance(slots, ClusterSlots) else set()
    return next((step for step in untried if step.engine in offered), untried[0])


def lender_here(slots: Slots, planner: Profile, tried: Iterable[str]) -> Profile | None:
    """For a planning run that the slots do not hold. None if it is for another worker."""
    if isinstance(slots, WorkerSlots) and not slots.needs_of(planner, tried).met_by(slots.worker):
        return None
    return lender_for(slots, planner, tried)


def facts_of(card: Card) -> dict[str, Any]:
    """What narrows a card's choice of workers, for its page and `show`. Nothing on one machine."""
    if not settings.COCKPIT_CLUSTER:
        return {}
    own = CardLabel.objects.filter(card__in=[card.id, card.reworks_id]).values_list("name", flat=True)
    labels = sorted({*own, *(card.assignee.labels if card.assignee else ())})
    return {"labels": labels, "files_on": card.files_on.name if card.files_on else None}


@dataclass(frozen=True)
class Needs:
    engine: str  # Empty for a run that only takes a card through its gates.
    labels: frozenset[str]
    profile: str = ""

    def met_by(self, worker: Machine) -> bool:
        return (not self.engine or self.engine in worker.engines) and self.labels <= set(worker.labels)

    def __str__(self) -> str:
        parts = [f"the engine {self.engine}"] if self.engine else []
        if self.labels:
            parts.append(f"the label{'s' * (len(self.labels) > 1)} {', '.join(sorted(self.labels))}")
        return " and ".join(parts)

    @property
    def command(self) -> str:
        flags = [f"--engine {self.engine}"] * bool(self.engine) + [f"--label {each}" for each in sorted(self.labels)]
        return " ".join(["cockpit worker", *flags])


class ClusterSlots(Slots):
    @cached_property
    def workers(self) -> list[Machine]:
        return fleet.workers()

    def engines_for(self, owner: Profile) -> set[str]:
        return {engine for each in self.workers if set(owner.labels) <= set(each.labels) for engine in each.engines}

    def needs_of(self, owner: Profile, tried: Iterable[str] = (), labels: Iterable[str] = ()) -> Needs:
        engine = lender_for(self, owner, tried).engine if self.usable_chain(owner) else owner.engine
        return Needs(engine, frozenset([*owner.labels, *labels]), owner.name)


class WorkerSlots(ClusterSlots):
    """Read under the write lock, so that a drain or a reclaim is never missed."""

    def __init__(self, worker_id: str) -> None:
        found = next((each for each in self.workers if each.id == worker_id), None)
        self.worker = found or Machine(id=worker_id)
        super().__init__(worker_id, found.max_runs if found and fleet.takes_work(found) else 0)

    @cached_property
    def holds(self) -> list[Hold]:
        return [*super().holds, *(Hold(cards, "It is for another worker.") for cards in self._for_others())]

    def _for_others(self) -> Iterator[Q]:
        worker = self.worker
        yield Q(files_on__isnull=False) & ~Q(files_on=worker.id)
        yield _asking_for_more_than(*worker.labels)

        lent = defaultdict(set)
        for name, engine in _lent_engines():
            lent[name].add(engine)
        unlabelled, unequipped = [], []
        for name, engine, labels in _agents():
            chain = {engine, *lent[name]} - {""}
            if not set(labels) <= set(worker.labels):
                unlabelled.append(name)
            elif chain.isdisjoint(worker.engines):
                unequipped.append(name)
            elif not chain <= set(worker.engines):
                yield from self._at_another_step(Profile.objects.get(name=name))
        if unlabelled:
            yield Q(assignee__in=unlabelled)
        if unequipped:
            yield Q(assignee__in=unequipped, resume=Resume.WORK)

    def _at_another_step(self, owner: Profile) -> Iterator[Q]:
        """This worker has only some engines of the chain, so it depends on how far along each card is."""
        own = Q(assignee=owner.name, resume=Resume.WORK)
        for tried in Card.objects.filter(_READY & own).values_list("tried", flat=True).distinct():
            if not self.needs_of(owner, tried).met_by(self.worker):
                yield own & Q(tried=tried)


class FleetSlots(ClusterSlots):
    def __init__(self) -> None:
        super().__init__("", 1)
        self.load = Counter(run.machine_id for run in self.live)
        self.time = fleet.database_time()

    def explain(self, card_ids: Iterable[str]) -> dict[str, Hold]:
        ids = list(card_ids)
        found = super().explain(ids)
        rows = Card.objects.filter(_READY, id__in=ids).values_list(
            "id", "assignee", "resume", "tried", "files_on", "reworks"
        )
        owners = Profile.objects.prefetch_related("variables", "fallbacks__lender").in_bulk({row[1] for row in rows})
        labels = defaultdict(list)
        for card_id, name in CardLabel.objects.filter(card__in=[*ids, *(row[5] for row in rows)]).values_list(
            "card", "name"
        ):
            labels[card_id].append(name)
        for card_id, owner, resume, tried, files_on, original in rows:
            needs = self.needs_of(owners[owner], tried, labels[card_id] + labels[original])
            needs = needs if resume == Resume.WORK else Needs("", needs.labels)
            hold = self._held_by_a_silent_worker(card_id) or found.get(card_id)
            if hold := hold or (self._at_its_files(card_id, files_on, needs) if files_on else self._anywhere(needs)):
                found[card_id] = hold
        return found

    def hold_on_planner(self, planner: str, board: str, lineage: Iterable[tuple[str, str]] = ()) -> Hold | None:
        profile = Profile.objects.filter(name=planner).first() or Profile(name=planner)
        return super().hold_on_planner(planner, board, lineage) or self._anywhere(self.needs_of(profile))

    def _not_set_up(self) -> Iterator[Hold]:
        """What this machine's Hermes has says nothing of the workers'."""
        return iter(())

    def _held_by_a_silent_worker(self, card_id: str) -> Hold | None:
        hosts = {run.machine_id for run in self.live if run.card_id == card_id}
        for worker in self.workers:
            if worker.id in hosts and fleet.is_silent(worker, self.time):
                way_out = f"If that machine is down, `cockpit flow reclaim-worker {worker.name}` frees the card."
                return Hold(Q(), f"Its last run is on {worker.name}, which is silent. {way_out}")
        return None

    def _at_its_files(self, card_id: str, files_on: str, needs: Needs) -> Hold | None:
        worker = next((each for each in self.workers if each.id == files_on), None)
        way_out = f"`cockpit flow unpin {card_id}` lets it go on elsewhere without them."
        if worker is None:
            return Hold(Q(), f"Its files are on a machine that is not a worker. {way_out}", endless=True)
        opening = f"Its files are on {worker.name}, which"
        if not needs.met_by(worker):
            return Hold(Q(), f"{opening} does not have {needs}. {way_out}", endless=True)
        if (state := fleet.state_of(worker, self.time)) != fleet.State.ACTIVE:
            return Hold(Q(), f"{opening} is {state}. {way_out}")
        if needs.profile in worker.unready:
            return _until_set_up(needs.profile, worker)
        return Hold(Q(), f"{opening} is full.") if self._is_full(worker) else None

    def _anywhere(self, needs: Needs) -> Hold | None:
        if not (able := [worker for worker in self.workers if needs.met_by(worker)]):
            lack = f"No worker has {needs}." if str(needs) else "There is no worker."
            return Hold(Q(), f"{lack} Start one with `{needs.command}`.", endless=True)
        if all(needs.profile in worker.unready for worker in able):
            return _until_set_up(needs.profile, able[0])
        able = [worker for worker in able if needs.profile not in worker.unready]
        states = {worker.name: fleet.state_of(worker, self.time) for worker in able}
        if any(states[worker.name] == fleet.State.ACTIVE and not self._is_full(worker) for worker in able):
            return None
        told = [f"{name} is {'full' if state == fleet.State.ACTIVE else state}" for name, state in states.items()]
        more = f", and {len(told) - 4} more" * (len(told) > 4)
        return Hold(Q(), f"No worker that can run it is free: {', '.join(told[:4])}{more}.")

    def _is_full(self, worker: Machine) -> bool:
        return self.load[worker.id] >= worker.max_runs


@cache
def _asking_for_more_than(*labels: str) -> Q:
    """Kept, as `wanting_lock` is. A follow-up goes on with its original's work, and so needs what that needed."""
    asked = CardLabel.objects.filter(Q(card=OuterRef("id")) | Q(card=OuterRef("reworks")))
    return Q(Exists(asked.exclude(name__in=labels)))


def _until_set_up(profile: str, worker: Machine) -> Hold:
    way = "Run `cockpit team install` or `cockpit team set-up` on that machine."
    return Hold(
        Q(), f"{profile} needs set-up on the worker {worker.name}: {worker.unready[profile]}. {way}", endless=True
    )

"""A board's own stages, and moving cards between them."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, PrivateAttr

from kanban.actor import Actor
from kanban.errors import NotFoundError, RefusalError, UsageError
from kanban.flow.command import CardCommand, Command, Reply, standing
from kanban.flow.destinations import verb_for
from kanban.flow.fields import Arg, BoardSlug, FilledLine, Line, Text
from kanban.flow.intake import Promote
from kanban.flow.registry import buttons, command_named
from kanban.lifecycle import stages
from kanban.lifecycle.events import record, record_general, update
from kanban.models import Board, Card, Lane, Stage, Status
from kanban.models.card import UNARCHIVED, in_words
from kanban.queries.lookup import find_board, find_card
from kanban.queries.texts import table

MOST_STAGES = 30
LONGEST_NAME = 60
VERBS = (
    *("claim", "start", "promote", "specify", "decompose", "block", "unblock", "park"),
    *("approve", "request-changes", "reopen", "merge", "finalize", "discard"),
)


class SetStages(Command):
    """Give a board its own columns, in order. No card changes status.

    A stage that keeps its name keeps its cards. `--stage ''` alone brings back the plain board.
    """

    verb = "set-stages"

    board: BoardSlug = None
    stages: Annotated[
        list[Line],
        Field(max_length=MOST_STAGES),
        Arg(
            "Ideas is only a place. Doing=ready,running shows the cards in those statuses. "
            "Go=promote runs that verb on a card that is moved there.",
            "stage",
            "STAGE",
        ),
    ] = []

    @classmethod
    def present_values(cls, subject: Mapping[str, str], actor: Actor) -> dict[str, Any]:
        return {"stages": [stage.as_typed for stage in find_board(subject.get("board", ""), actor).stages.all()]}

    def run(self, actor: Actor) -> Reply:
        # A form sends only what was edited, so no stage at all must not mean "remove them".
        if not self.stages:
            raise UsageError("Nothing would change. Give every stage with --stage, or --stage '' to remove them all.")
        board, wanted = find_board(self.board, actor), [_read(text) for text in self.stages if text]
        _refuse_repeats([stage.name.casefold() for stage in wanted], "Two stages are called {}. Rename one.")
        _refuse_repeats([each for stage in wanted for each in stage.statuses], "Two stages show {}. Choose one.")
        resting = board.cards.filter(status=Status.TRIAGE)
        kept_from_planning = set(
            resting.exclude(stage=None).values_list("id", flat=True) if board.auto_decompose else ()
        )
        board.stages.exclude(name__in=[stage.name for stage in wanted]).delete()
        for position, stage in enumerate(wanted):
            mapping = {"position": position, "statuses": stage.statuses, "verb": stage.verb}
            board.stages.update_or_create(name=stage.name, defaults=mapping)
        for stage in board.stages.all():
            stage.cards.exclude(status__in=[each for each in Status if stages.may_hold(stage, each)]).update(stage=None)
        if loose := sorted(kept_from_planning.intersection(resting.filter(stage=None).values_list("id", flat=True))):
            raise RefusalError(
                f"Auto-decompose would start on the cards that this returns to triage, such as {loose[0]}. "
                "Move them to another stage first, or switch auto-decompose off."
            )
        record_general(board, actor, "stages_changed", stages=[stage.as_typed for stage in wanted])
        text = f"has the stages {', '.join(stage.name for stage in wanted)}" if wanted else "shows its statuses"
        return Reply(f"Board {board.slug} {text}.", {"board": board.slug, "stages": _documents(board)})


class RenameStage(Command):
    """Rename a stage. Its cards stay in it."""

    verb = "rename-stage"

    name: Annotated[FilledLine, Arg("Its present name.", "stage", "STAGE", positional=True)]
    to: Annotated[FilledLine, Arg("Its new name.", "name", "NAME")]
    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor)
        stage, name = _find(board, self.name), _checked_name(self.to)
        if name.casefold() in (other.name.casefold() for other in board.stages.exclude(id=stage.id)):
            raise RefusalError(f"Board {board.slug} already has a stage {name}. Choose another name.")
        update(stage, name=name)
        record_general(board, actor, "stages_changed", stages=[each.as_typed for each in board.stages.all()])
        return Reply(f"{self.name} is now called {name}.", {"board": board.slug, "stages": _documents(board)})


class ListStages(Command):
    """List a board's own stages, and what each is mapped to."""

    verb = "stages"
    writes = False

    board: BoardSlug = None

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor)
        rows = [[stage.name, ",".join(stage.statuses), stage.verb] for stage in board.stages.all()]
        none = "The board shows its statuses. `cockpit flow set-stages` gives it stages."
        return Reply(table(["STAGE", "SHOWS", "RUNS"], rows) if rows else none, _documents(board))


class MoveToStage(CardCommand):
    """Move a card to one of its board's stages. If the stage is mapped, this runs the verb that takes it there."""

    verb = "stage"
    button = "Move to a stage"
    statuses = UNARCHIVED

    to: Annotated[
        FilledLine, Arg("The stage, or its own status to take it out of one.", metavar="STAGE", picks="stage")
    ]
    reason: Annotated[Text, Arg("For a stage whose verb needs one, as block does.")] = ""
    commit: Annotated[
        Line, Arg("For a stage that approves: the commit that you saw.", metavar="SHA", in_form=False)
    ] = ""

    _step: CardCommand | None = PrivateAttr(default=None)

    @classmethod
    def objection(cls, card: Card, actor: Actor) -> str | None:
        if not stages.of_board(card.board_id):
            return f"Board {card.board_id} has no stages of its own. `cockpit flow set-stages` gives it some."
        if card.lane != Lane.FOUNDERS:
            return f"{card.id} is in lane h, which shows statuses. Move the card above it."
        return super().objection(card, actor)

    def inspect(self, actor: Actor) -> None:
        card = find_card(self.task_id, actor)
        if not self.objection(card, actor):
            self._step = self._step_to(self._stage_for(card), card, actor)
        if self._step:
            self._step.inspect(actor)

    def apply(self, card: Card, actor: Actor) -> Reply:
        stage = self._stage_for(card)
        if self._step_to(stage, card, actor).__class__ is not self._step.__class__:
            raise RefusalError(f"{card.id} or its board changed just now. Look again, and repeat the command.")
        if self._step:
            self._step.run(actor)
            card = find_card(card.id, actor)
        placed = stage if stages.may_hold(stage, card.status) else None
        update(card, stage=placed)
        shown_in = placed or stages.stage_for(card.board_id, card.status)
        record(card, actor, "staged", stage=stage.name)
        return standing(card, f"It shows under {shown_in}." if shown_in else "", stage=shown_in and shown_in.name)

    def _stage_for(self, card: Card) -> Stage:
        """The column of a status is a stage that shows only it."""
        named = self.to.casefold()
        if named == card.status and named not in (each.name.casefold() for each in stages.of_board(card.board_id)):
            return Stage(name=card.status, statuses=[card.status])
        return _find(card.board, self.to)

    def _step_to(self, stage: Stage, card: Card, actor: Actor) -> CardCommand | None:
        verb = verb_for(stage, card, [each.verb for each in buttons(card, actor)])
        if verb == self.verb:
            return None
        wants_to_run = card.status == Status.TRIAGE and Status.READY in stage.statuses
        if not verb and wants_to_run and (objection := Promote.objection(card, actor)):
            raise RefusalError(objection)
        if not verb:
            cause = f"nothing runs in {stage}, which is mapped to nothing. Park the card first"
            if stage.statuses:
                cause = f"no verb takes it from there to {stage}, which shows {stage.mapping}. Choose another stage"
            raise RefusalError(f"{card.id} is {in_words(card.status)}, and {cause}.")
        command = command_named(verb)
        given = {name: getattr(self, name) or None for name in ("task_id", "reason", "commit")}
        step = command.from_values({name: value for name, value in given.items() if name in command.model_fields})
        assert isinstance(step, CardCommand)
        return step


def _read(text: str) -> Stage:
    name, _, mapping = map(str.strip, text.partition("="))
    words = list(dict.fromkeys(word.strip().lower() for word in mapping.split(",") if word.strip()))
    if len(words) == 1 and words[0] in VERBS:
        return Stage(name=_checked_name(name), verb=words[0])
    if unknown := [word for word in words if word not in Status.values]:
        raise UsageError(
            f"--stage {name}: {unknown[0][:70]!r} is not a status. Give statuses ({', '.join(Status.values)}) "
            f"or one verb ({', '.join(VERBS)})."
        )
    return Stage(name=_checked_name(name), statuses=words)


def _checked_name(name: str) -> str:
    if not name or len(name) > LONGEST_NAME or "=" in name:
        raise UsageError(f"{name[:70]!r} cannot name a stage. Give 1 to {LONGEST_NAME} characters, with no '='.")
    return name


def _refuse_repeats(words: list[str], refusal: str) -> None:
    if repeated := [word for word in words if words.count(word) > 1]:
        raise UsageError(refusal.format(repeated[0]))


def _find(board: Board, name: str) -> Stage:
    known = stages.of_board(board.slug)
    if stage := next((each for each in known if each.name.casefold() == name.casefold()), None):
        return stage
    raise NotFoundError(
        f"Board {board.slug} has no stage {name}. Its stages are: {', '.join(map(str, known)) or 'none'}."
    )


def _documents(board: Board) -> list[dict[str, Any]]:
    return list(map(dict, board.stages.values("name", "statuses", "verb")))

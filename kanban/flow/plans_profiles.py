"""The profiles that the built-in templates expect, with their routing policy."""

from typing import Annotated

from kanban.actor import Actor
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, Engine, Line, Name, Text
from kanban.flow.people import CreateProfile
from kanban.lifecycle.events import record_general, update
from kanban.queries.lookup import find_board
from profiles.models import Profile

# What planners are told about each, and what its own runs are told.
STARTERS = {
    "orchestrator": (
        "Splits goals into cards, links them and sums up their results. Does not implement.",
        "Split the goal into cards for the profiles that exist, and link those that need another's result. "
        "Do not implement anything yourself. When your card's parents are done, sum up their results.",
    ),
    "researcher": (
        "Finds sources, compares options and works out requirements.",
        "Find out, and say where each fact comes from. Keep what you saw apart from what you infer.",
    ),
    "engineer": (
        "Changes code and writes its tests, in a worktree.",
        "Keep each change small enough to review, and run its tests. Report the files changed, the checks that "
        "you ran, your decisions and the risk that is left.",
    ),
    "ops": (
        "Changes configuration and runbooks, and diagnoses hosts and services.",
        "Look at the present state before you change it. Report each change, how you checked it and how to "
        "undo it. Never write a secret on a card.",
    ),
    "reviewer": (
        "Reviews code, configuration and artifacts, and approves them or says what must change.",
        "Check the work against its card, and run what can be run. Approve it, or say exactly what must change. "
        "Do not mend it yourself.",
    ),
    "writer": (
        "Writes notes, reports and summaries for people.",
        "Write from the handoffs and the board, for a reader who saw none of the work. Put the outcome first.",
    ),
}
_POLICY = {"engineer": "requires_review", "ops": "requires_review", "reviewer": "is_reviewer"}


class CreateStarterProfiles(Command):
    """Make orchestrator, researcher, engineer, ops, reviewer and writer, which the graph templates use.

    All work of engineer and ops is reviewed, and reviewer is a reviewer. A profile that exists gets that policy,
    and keeps its engine and instructions.
    """

    group = "profile"
    verb = "starter"

    engine: Annotated[Engine, Arg("What runs their cards.")]
    command: Annotated[Text, Arg("The program with its arguments, or a prefix, shell-quoted.", metavar="ARGV")] = ""
    model: Annotated[Line, Arg("Left out, the engine's own default.")] = ""
    board: Annotated[Name | None, Arg("Also make orchestrator this board's, if it has none.", picks="board")] = None

    def run(self, actor: Actor) -> Reply:
        board = find_board(self.board, actor) if self.board else None
        # A founder's profile is kept too: a starter set must not give a person an agent.
        taken = Profile.objects.filter(name__in=STARTERS).exclude(engine="", user=None)
        kept = list(taken.values_list("name", flat=True))
        made = [name for name in STARTERS if name not in kept]
        for name in made:
            about, instructions = STARTERS[name]
            values = self.model_dump(include={"engine", "command", "model"})
            CreateProfile(name=name, description=about, instructions=instructions, **values).run(actor)
        for name, rule in _POLICY.items():
            Profile.objects.filter(name=name).update(**{rule: True})
        for name in kept:
            Profile.objects.filter(name=name, description="").update(description=STARTERS[name][0])
        said = [f"Created {', '.join(made)} on {self.engine}."] * bool(made)
        said += [f"Kept {', '.join(kept)}."] * bool(kept)
        said.append("The work of engineer and ops is reviewed, and reviewer is a reviewer.")
        orchestrator = Profile.objects.get(name="orchestrator")
        if board and board.orchestrator_id is None and orchestrator.engine:
            update(board, orchestrator=orchestrator)
            record_general(board, actor, "board_changed", fields=["orchestrator"])
            said.append(f"Board {board.slug} now has its orchestrator.")
        if made and self.engine == "hermes":
            said.append(f"Make each in Hermes too, and run `cockpit hermes connect {' '.join(made)}`.")
        return Reply(" ".join(said), {"created": made, "kept": kept})

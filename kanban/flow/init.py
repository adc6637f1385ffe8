"""Setting up a board for a repository, with its profiles, in one step."""

import os
import shlex
import shutil
from pathlib import Path
from typing import Annotated

from pydantic import Field

from kanban.actor import Actor
from kanban.errors import RefusalError, UsageError
from kanban.flow import fields
from kanban.flow.boards import CreateBoard, SetBoard
from kanban.flow.command import Command, Reply
from kanban.flow.fields import Arg, Line, Name, Text
from kanban.flow.people import CreateProfile
from kanban.lifecycle.events import record_general
from kanban.models import Board
from kanban.setup.engines import PROGRAMS, Program, program_named
from kanban.setup.project import Project
from profiles.models import Fallback, Profile, Variable

REVIEWER = "reviewer"


class Init(Command):
    """Set up a board for a repository, with a profile for each engine. `cockpit init` proposes the arguments.

    It can be repeated: the board takes the settings that are given, and existing profiles keep their own.
    """

    verb = "init"

    repository: Annotated[fields.AbsolutePath, Arg("The top of the git repository.", metavar="REPO", positional=True)]
    slug: Annotated[Name, Arg("The board's short name.", "board", "SLUG")]
    base_branch: Annotated[fields.FilledLine, Arg("The branch that work starts from and lands on.", metavar="BRANCH")]
    engines: Annotated[
        fields.Names,
        Field(min_length=1),
        Arg("claude, claudy, codex, hermes or agy. The first works; the others are its fallbacks.", "engine", "NAME"),
    ]
    reviewer: Annotated[
        Name | None,
        Arg("One of those engines, to review in your place, or `founder` for you.", metavar="NAME"),
    ] = None
    setup: Annotated[Text | None, Arg("A shell command that prepares a new worktree.", metavar="CMD")] = None
    verify: Annotated[Text | None, Arg("A shell command that work must pass.", metavar="CMD")] = None
    copy_files: Annotated[
        list[Line] | None, Arg("An ignored file, such as .env, to copy into worktrees.", "copy-file", "PATH")
    ] = None
    variables: Annotated[
        fields.Lines,
        Arg("An engine's key, to store from the environment as a secret.", "pass-env", "VARIABLE"),
    ] = []

    @property
    def programs(self) -> list[Program]:
        return [program_named(name) for name in dict.fromkeys(self.engines)]

    def variables_of(self, program: Program) -> dict[str, str]:
        """Only names are arguments, so that no key is ever in a command line, a preview or an event."""
        return {name: os.environ[name] for name in self.variables if name in program.variables}

    def project(self) -> Project:
        return Project(Path(self.repository), self.base_branch)

    def inspect(self, actor: Actor) -> None:
        project = self.project()
        self._settings().inspect(actor)
        for path in filter(None, self.copy_files or []):
            if not project.ignores(path):
                raise RefusalError(
                    f"--copy-file: git does not ignore {path}, so it could be committed. Add it to .gitignore first."
                )
        for program in self.programs:
            if not shutil.which(program.name):
                raise RefusalError(f"--engine: {program.name} is not on PATH. Install it, or leave it out.")
        if self.reviewer not in (None, "founder", *self.engines):
            raise UsageError(f"--reviewer: choose founder, or one of the engines: {', '.join(self.engines)}.")
        known = dict.fromkeys(name for program in self.programs for name in program.variables)
        for name in self.variables:
            if name not in known:
                # Not echoed, as it may be a key that was given in place of its name.
                raise UsageError(f"--pass-env takes a variable's name alone, one of: {', '.join(known) or 'none'}.")
            if not os.environ.get(name):
                raise RefusalError(f"--pass-env: {name} is not set here. Run `cockpit init` in a shell that has it.")

    def run(self, actor: Actor) -> Reply:
        board = Board.objects.filter(slug=self.slug).first()
        if board and board.repository not in ("", self.repository):
            raise RefusalError(f"Board {self.slug} belongs to {board.repository}. Choose another name with --board.")
        chain = [self._profile(program.profile, program, actor) for program in self.programs]
        _lend(chain[0], chain[1:])
        if self.reviewer in PROGRAMS:
            program = PROGRAMS[self.reviewer]
            reviewer = self._profile(REVIEWER, program, actor)
            _lend(reviewer, [profile for profile in chain if profile.name != program.profile])
        CreateBoard(slug=self.slug, name=Path(self.repository).name).run(actor)
        self._settings().run(actor)
        ready = Board.objects.get(slug=self.slug)
        record_general(ready, actor, "board_set_up", engines=[program.name for program in self.programs])

        lead, reviewed_by = chain[0], ready.reviewer_id
        steps = [profile.name for profile in lead.chain]
        first_card = shlex.join(
            ["cockpit", "flow", "create", "Describe the change", "--board", self.slug, "--assignee", lead.name]
        )
        text = (
            f"{'Updated' if board else 'Created'} board {self.slug}. Its cards work in worktrees of {self.repository}, "
            f"from {self.base_branch}. Agents: {', then '.join(steps)}. Review: {reviewed_by or 'a founder'}."
        )
        on_hermes = [profile.name for profile in (*chain, ready.reviewer) if profile and profile.engine == "hermes"]
        facts = {"assignee": lead.name, "chain": steps, "reviewer": reviewed_by, "first_card": first_card}
        return Reply(text, {"slug": self.slug, "created": board is None, "on_hermes": on_hermes, **facts})

    def _settings(self) -> SetBoard:
        given = self.model_dump(include={"slug", "repository", "base_branch", "setup", "verify", "copy_files"})
        reviewer = self.reviewer and ("" if self.reviewer == "founder" else REVIEWER)
        return SetBoard.from_values({**given, "default_workspace": "worktree", "reviewer": reviewer})

    def _profile(self, name: str, program: Program, actor: Actor) -> Profile:
        profile = Profile.objects.filter(name=name).first()
        if profile is None or not profile.engine:
            about = f"{'Reviews changes' if name == REVIEWER else 'Writes code'}, with {program.label}."
            made = {"name": name, "engine": program.engine, "command": program.command, "description": about}
            settings = [f"{variable}={value}" for variable, value in program.settings_here.items()]
            CreateProfile.from_values({**made, "variables": settings, "reviewer": name == REVIEWER}).run(actor)
            profile = Profile.objects.get(name=name)
        elif profile.engine != program.engine:
            raise RefusalError(
                f"Profile {name} exists on the {profile.engine} engine, not {program.engine}. "
                "Change its engine in the admin site, or choose that engine."
            )
        for variable, value in self.variables_of(program).items():
            Variable.objects.update_or_create(profile=profile, name=variable, defaults={"value": value, "secret": True})
        return profile


def _lend(profile: Profile, lenders: list[Profile]) -> None:
    """Fallbacks that a founder added to other profiles stay, after these."""
    ours = [program.profile for program in PROGRAMS.values()]
    kept = [step.lender for step in profile.fallbacks.exclude(lender__in=ours)]
    profile.fallbacks.all().delete()
    Fallback.objects.bulk_create(
        Fallback(profile=profile, lender=lender, position=position) for position, lender in enumerate(lenders + kept)
    )

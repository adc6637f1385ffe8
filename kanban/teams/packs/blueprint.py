"""A team as its pack describes it, whichever kinds of file that was read from."""

from typing import Any, Literal

from pydantic import BaseModel

from kanban.teams.packs.schema import PackSkill


class Seat(BaseModel):
    name: str
    role: str
    summary: str = ""
    origin: Literal["agent pack", "archive", "role"]
    label: str = ""  # Its name as people write it.
    title: str = ""
    persona: str = ""
    memory: list[str] = []
    skills: list[PackSkill] = []
    credits: dict[str, Any] = {}

    @property
    def description(self) -> str:
        return " ".join((self.title or self.summary).split())[:500]

    @property
    def instructions(self) -> str:
        return paragraphs([self.persona, *self.memory])


class Blueprint(BaseModel):
    slug: str
    name: str
    title: str = ""
    description: str = ""
    topology: str = ""
    handoffs: list[str] = []
    memory: list[str] = []
    skills: list[PackSkill] = []  # Every member gets these.
    getting_started: str = ""
    credits: dict[str, Any] = {}
    seats: list[Seat]

    def skills_of(self, seat: Seat) -> list[PackSkill]:
        """Its own skill takes the place of the team's one of that name."""
        return list({skill.name: skill for skill in (*self.skills, *seat.skills)}.values())


def paragraphs(texts: list[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, texts)))

"""The files that a team's folder starts with."""

from kanban.teams.packs.blueprint import Blueprint, paragraphs

WORK_NOTES = "# Work\n\n## Notes\n\nWhat you write here is kept.\n"


def charter(blueprint: Blueprint) -> str:
    """TEAM.md."""
    members = (f"- `{seat.name}` ({seat.role}): {seat.summary or seat.description}" for seat in blueprint.seats)
    sections = {
        "Members": "\n".join(members),
        "Handoffs": "\n".join(f"- {handoff}" for handoff in blueprint.handoffs),
        "Shared memory": paragraphs(blueprint.memory),
    }
    parts = [f"## {heading}\n\n{text}" for heading, text in sections.items() if text]
    return paragraphs([f"# {blueprint.name}", blueprint.description, *parts]) + "\n"

"""Carrying a proposal out: first all that lies outside the database, and then one transaction."""

from cockpit.teams.journal import Journal, alone
from cockpit.teams.proposal import Proposal, propose
from kanban.actor import Actor
from kanban.errors import RefusalError
from kanban.flow.command import Reply
from kanban.flow.execute import execute
from kanban.flow.teams import EngineChoice, SetUpTeam, document, needs
from kanban.storage import team_folders
from kanban.teams.folder import SUBFOLDERS
from kanban.teams.packs.rows import Order


def install(command: EngineChoice, actor: Actor, *, key: str = "", seen: str = "") -> Reply:
    """For `InstallTeam` and `SetUpTeam`. `seen` is the mark of the proposal that the founder was shown."""
    with alone() as journal:
        proposal = propose(command, key)
        slug = proposal.blueprint.slug
        if proposal.team and proposal.changes_nothing:
            return _reply(f"Team {slug} is already like that. Nothing was changed.", document(proposal.team), False)
        if seen not in ("", proposal.mark):
            raise RefusalError("The pack or the team changed after it was shown. Check it, and try again.")
        try:
            _prepare(proposal, journal)
        except OSError as error:
            raise RefusalError(f"Nothing was installed: {error}. Correct that, and try again.") from None
        settings = {each.seat.name: each.setting for each in proposal.joiners if each.is_new or each.is_reset}
        facts = execute(
            command.carrying(Order(proposal.blueprint, settings, proposal.files, journal.stamp)), actor
        ).data
    team_folders.keep_in_step(slug)
    done = "Set up" if isinstance(command, SetUpTeam) else "Updated" if proposal.team else "Installed"
    # An install has shown its notes in its preview.
    notes = proposal.notes if isinstance(command, SetUpTeam) else []
    return _reply(" ".join([f"{done} team {slug}.", *notes]), facts, True)


def _prepare(proposal: Proposal, journal: Journal) -> None:
    for name in SUBFOLDERS:
        journal.make_folder(proposal.folder / name)
    for joiner in proposal.joiners:
        if joiner.hermes:
            joiner.hermes.carry_out(journal)
    for file, (content, executable) in proposal.writes.items():
        journal.write(file, content, executable=executable)


def _reply(text: str, facts: dict[str, object], changed: bool) -> Reply:
    return Reply("\n".join([text, *needs(facts)]), facts | {"changed": changed})

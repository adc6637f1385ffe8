"""A team's cards name its folder by its full path, which changes when the data is restored or imported elsewhere."""

from typing import Any

from django.db.models import Value
from django.db.models.functions import Replace

from kanban.teams.folder import team_folder


def follow_data_folder(models: Any, *, even_if_missing: bool = False) -> None:
    """`models` is a registry, as a backup is not migrated. Otherwise work would go on in the old data folder."""
    boards, cards = (models.get_model("kanban", name).objects for name in ("Board", "Card"))
    for slug in boards.values_list("slug", flat=True):
        here = (team_folder(slug) / "repos").resolve()
        if not (even_if_missing or here.is_dir()):
            continue
        board, own, ending = boards.filter(slug=slug), cards.filter(board=slug), f"/teams/{slug}/repos"
        board.filter(default_workspace__startswith="dir:", default_workspace__endswith=ending).update(
            default_workspace=f"dir:{here}"
        )
        paths = own.filter(workspace_path__endswith=ending).values_list("workspace_path", flat=True)
        for old in set(paths) - {str(here)}:
            moved = Replace("workspace_path", Value(old), Value(str(here)))
            own.filter(workspace_path__startswith=old).update(workspace_path=moved)

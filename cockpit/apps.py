from django.apps import AppConfig


class CockpitConfig(AppConfig):
    name = "cockpit"

    def ready(self) -> None:
        from kanban.organization.roles import reloaded

        reloaded.connect(_connect_hermes)


def _connect_hermes(board: str, **_: object) -> None:
    from cockpit.organization import readiness  # Slow to import.

    readiness.connect_unattended(board)

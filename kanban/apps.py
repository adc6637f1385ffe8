from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class KanbanConfig(AppConfig):
    name = "kanban"

    def ready(self) -> None:
        from kanban.search import index

        pre_migrate.connect(index.before_migrating, sender=self)
        post_migrate.connect(index.install, sender=self)

from kanban.parsing.yaml_text import dump

__all__ = ["dump"]

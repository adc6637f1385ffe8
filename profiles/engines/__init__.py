"""One adapter a file, each named after its engine."""

from importlib import import_module

from profiles.engines.base import Engine
from profiles.models import EngineName


def engine_named(name: str) -> Engine:
    engine: Engine = import_module(f"{__name__}.{EngineName(name)}").ENGINE
    return engine

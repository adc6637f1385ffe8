from cockpit.cli.declared import run_group
from cockpit.cli.terminal import Terminal


def main(words: list[str], terminal: Terminal) -> None:
    run_group("profile", words, terminal)

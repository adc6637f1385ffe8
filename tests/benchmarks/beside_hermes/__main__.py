"""Times the cockpit and the real Hermes on the same boards, taking turns: `make bench`."""

import argparse
import socket
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks.beside_hermes import measures
from tests.benchmarks.beside_hermes.board import LAPS, MIX, seed
from tests.benchmarks.beside_hermes.sides import Hermes, Ours

PARTS = ("requests", "browser", "viewers", "dispatch")
# Hermes's time over ours, at 1,000 and at 10,000 cards. Below that every goal is 2.
GOALS = {
    "Board response": (10, 100),
    "Navigation to cards visible": (10, 50),
    "Card detail": (2, 10),
    "A verb": (2, 10),
    "CLI show": (7, 8),
    "CLI start to visible in a browser": (8, 30),
    "Parent settled to child started": (7, 7),
    "A change reaching 50 viewers": (100, 100),
}


def report(cards, figures):
    for name, samples in figures.items():
        theirs, ours = (statistics.median(samples[side.name]) for side in (Hermes, Ours))
        goal = 2 if cards < 1000 else GOALS[name][cards >= 10_000]
        verdict = "" if theirs / ours >= goal else "short"
        print(f"{name:36}{theirs:10,.1f}{ours:10,.1f}{theirs / ours:8.1f}{goal:6}  {verdict}", flush=True)


def compare(cards, parts, root, compiled):
    hermes = Hermes(root, compiled)
    seed(hermes.database, cards)
    ours = Ours(root, hermes)
    with hermes.serving(), ours.serving():
        sides = hermes, ours
        # The dashboard goes on importing after it first answers.
        time.sleep(3)
        print(f"\n{f'{cards:,} live cards, median ms':36}{'Hermes':>10}{'Cockpit':>10}{'Ratio':>8}{'Goal':>6}")
        if "requests" in parts:
            report(cards, measures.requests(sides, 15))
        if "browser" in parts:
            report(cards, measures.in_a_browser(sides))
        sent = [len(side.send(side.board_path)) / 1000 for side in sides]
        memory = [psutil.Process(side.server.pid).memory_info().rss / 2**20 for side in sides]
        if "viewers" in parts:
            report(cards, measures.fifty_viewers(sides, 3 if cards < 10_000 else 1))
        if "dispatch" in parts:
            report(cards, measures.parent_to_child(sides, 12))
        print("{:36}{:10,.0f}{:10,.0f}".format("Server memory, MiB", *memory))
        print("{:36}{:10,.0f}{:10,.0f}".format("A board's response, kB", *sent), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cards", type=int, nargs="*", default=[100, 1000, 10_000], help="live cards on the board")
    parser.add_argument("--only", choices=PARTS, action="append")
    given = parser.parse_args()
    if min(given.cards) < LAPS * len(MIX):
        parser.error(f"a board needs at least {LAPS * len(MIX)} cards")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("Hermes has remote defaults, so this runs only with no network. Use `make bench`.")
    print("Hermes sends every card as JSON. The cockpit sends the first screenful of each column as HTML.")
    with tempfile.TemporaryDirectory() as compiled:
        for cards in given.cards:
            with tempfile.TemporaryDirectory() as root:
                compare(cards, given.only or PARTS, Path(root), Path(compiled))


if __name__ == "__main__":
    main()

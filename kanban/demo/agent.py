"""A scripted agent: `python -m kanban.demo.agent PAUSE`. It calls no model.

It is an ordinary `command` program. It reads its card on standard input, works in its workspace, and talks to the board
with `cockpit flow`. The card's input names the scene that it plays.
"""

import html
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

HEADLINES = {
    "Warm": "Come in, the bread is still warm.",
    "Playful": "You knead this bread.",
    "Plain": "Fresh bread, daily from 7.",
}
PRICES = {"Sourdough": "6.00", "Rye": "5.50", "Croissant": "2.80"}
LAUNCH_TASKS = ("Draft the newsletter", "Write three posts for opening week", "Design the window poster")


class Agent:
    def __init__(self, context: str, pause: float) -> None:
        self.context, self.pause = context, pause
        self.card = os.environ["HERMES_KANBAN_TASK"]

    def play(self) -> None:
        if self.context.startswith("# Chat "):
            return self.converse()
        scenes: dict[str, Callable[[], None]] = {
            "research": self.research,
            "headline": self.write_headline,
            "page": self.build_page,
            "prices": self.list_prices,
            "review": self.review_prices,
            "launch": self.plan_launch,
        }
        named = re.search(r'^Its input:\n> \{"scene": "(\w+)"\}$', self.context, re.MULTILINE)
        return scenes.get(named[1] if named else "", self.improvise)()

    def converse(self) -> None:
        print("I am a scripted agent, and understand nothing of what you write.", flush=True)
        time.sleep(self.pause)
        if "\n## The ticket\n" in self.context:
            print("A real one would answer from this ticket's state, and propose changes for you to confirm.")
            return
        title = re.findall(r"^> (.*\S)", self.context, re.MULTILINE)[-1][:100]
        self.flow("propose-ticket", f"--title={title}")
        print("I have made your last line the title of a draft. A real one would ask questions, and fill in the rest.")

    def research(self) -> None:
        self.step("Reading last month's enquiries")
        self.step("Grouping them by topic")
        topics = ["opening hours", "prices", "ordering ahead"]
        self.solve(f"Customers ask most about {', '.join(topics)}.", topics=topics)

    def write_headline(self) -> None:
        self.step("Reading the research")
        answers = [event["payload"]["note"] for event in self.show(self.card)["events"] if event["kind"] == "collapsed"]
        if not answers:
            question = "Which tone should the headline have? Choose one, or write a headline of your own."
            self.flow("wormhole", self.card, "--question", question, *(f"--choice={tone}" for tone in HEADLINES))
            return
        answer = " ".join(answers[-1].split())[:200] or "Warm"
        self.step(f"Writing to your answer: {answer}")
        headline = HEADLINES.get(answer.capitalize(), answer)
        self.solve(f"Going by “{answer}”, the headline is: {headline}", headline=headline)

    def build_page(self) -> None:
        self.step("Reading the writer's handoff")
        runs = [run for parent in self.show(self.card)["parents"] for run in self.show(parent)["runs"]]
        written = [run["metadata"]["headline"] for run in runs if "headline" in (run["metadata"] or {})]
        headline = written[-1] if written else HEADLINES["Plain"]
        self.step("Writing index.html")
        self.write_page("index.html", headline, ["<p>Open daily from 7 to 14.</p>", '<a href="prices.html">Prices</a>'])
        self.solve(f"Built the home page, headed “{headline}”")

    def list_prices(self) -> None:
        """The first attempt leaves a gap on purpose, so that the card's verify command has something to catch."""
        sent_back = "\n## What must change\n" in self.context
        self.step("Filling the gap that the check found" if sent_back else "Writing prices.html")
        prices = PRICES if sent_back else PRICES | {"Rye": "TODO"}
        self.write_page("prices.html", "Prices", [f"<p>{bread}: {price}</p>" for bread, price in prices.items()])
        self.solve("Added the price of rye, which was missing." if sent_back else "Added the price list.")

    def review_prices(self) -> None:
        self.step("Reading the change")
        page = Path("prices.html").read_text() if Path("prices.html").exists() else ""
        if missing := [bread for bread, price in PRICES.items() if f"{bread}: {price}" not in page]:
            self.solve(f"These have no price: {', '.join(missing)}.", verdict="FAIL")
        else:
            self.solve(f"All {len(PRICES)} prices are there, and right.", verdict="PASS")

    def plan_launch(self) -> None:
        self.step("Splitting the launch into parts")
        for title in LAUNCH_TASKS:
            self.flow("create", title, "--assignee", "demo-writer")
        self.solve(f"Handed out the launch in {len(LAUNCH_TASKS)} parts.")

    def improvise(self) -> None:
        title = self.show(self.card)["task"]["title"]
        self.step("Reading the card")
        self.step("Writing notes.md")
        Path("notes.md").write_text(f"# {title}\n\nA scripted agent wrote this. A real one would do the work.\n")
        self.solve(f"Wrote scripted notes on: {title}")

    def write_page(self, name: str, heading: str, lines: list[str]) -> None:
        head = ["<!doctype html>", f"<!-- Made for card {self.card}. -->", "<title>Acme Bakery</title>"]
        Path(name).write_text("\n".join([*head, f"<h1>{html.escape(heading)}</h1>", *lines, ""]), "utf-8")

    def step(self, note: str) -> None:
        print(note, flush=True)
        self.flow("heartbeat", self.card, f"--note={note}")
        time.sleep(self.pause)

    def solve(self, summary: str, **metadata: object) -> None:
        print(summary, flush=True)
        self.flow("solve", self.card, f"--summary={summary}", "--metadata", json.dumps(metadata))

    def show(self, card: str) -> Any:
        return self.flow("show", card)

    def flow(self, *words: str) -> Any:
        return json.loads(subprocess.check_output(["cockpit", "flow", *words, "--json"]))


if __name__ == "__main__":
    Agent(sys.stdin.read(), float(sys.argv[1])).play()

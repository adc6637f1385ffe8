"""Installing a team, up to its limit of 50 members."""

import json
from itertools import count

from tests.benchmarks.features.measure import Measure
from tests.benchmarks.pages import Founder
from tests.support.api import Api


def pack(slug, members):
    skills = [{"name": f"skill-{number}", "content": "Check your work.\n" * 100} for number in range(3)]
    roles = ["spec", *(f"builder-{number}" for number in range(members - 2)), "qa"]
    return {
        "format": "mybot.farm/team-pack",
        "slug": slug,
        "profile": {"name": slug},
        "topology": {"kind": "pipeline"},
        "skills": [{"name": "protocol", "content": "Use the board."}],
        "members": [
            {"role": role, "pack": {"slug": f"{slug}-{role}", "profile": {"name": role}, "skills": skills}}
            for role in roles
        ],
    }


def measures(cockpit, times):
    cockpit.serve("--no-dispatch").flow("create-board", "main")
    api, file = Api(cockpit), cockpit.root / "pack.json"
    slugs, size = (f"crew{number}" for number in count()), f"{5 * times} members"

    def write_another():
        file.write_text(json.dumps(pack(next(slugs), 5 * times)))

    def install():
        cockpit.run("team", "install", file, "--engine", "command", "--command", "true")

    yield Measure("Team: install, CLI", size, install, rounds=3, before=write_another)
    yield Measure("Team: give it an idea, API", size, lambda: api("idea", idea="A greeting page", board="crew0"))
    founder = Founder(cockpit)
    yield Measure("Team: its page", size, lambda: founder.send("/teams/crew0/"))
    yield Measure("Team: export, browser", size, lambda: founder.send("/teams/crew0/export/"))

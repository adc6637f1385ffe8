"""`cockpit init` with the real Codex and Hermes, on scripted models."""

import shlex

from tests.support.git import make_repository
from tests.support.hermes import ChatModel, call, make_hermes_profile
from tests.support.providers import Refuse, Responses
from tests.support.scripted_path import put_on_path


def test_a_trial_tells_an_engine_that_answers_from_one_that_is_signed_out(installation):
    repo = make_repository(installation.root / "shop")
    with Responses() as model:
        put_on_path(installation, codex=model)
        model.script(Refuse(401))
        said = installation.run("init", repo, "--engine", "codex", "--try-engines", status=1).stdout
        assert "FAILED      Codex: It is not signed in. Run `codex` yourself" in said
        model.script()
        assert (
            "ok          Codex: It answered"
            in installation.run("init", repo, "--engine", "codex", "--try-engines").stdout
        )


def test_hermes_gets_a_profile_of_its_own_and_the_printed_line_starts_a_card(installation):
    repo = make_repository(installation.root / "shop")
    steps = [call("write_file", path="hello.txt", content="hello\n"), call("kanban_complete", summary="Done.")]
    with ChatModel(["ready"]) as model:
        put_on_path(installation, hermes=None)
        users_config = make_hermes_profile(installation, model, "default") / "config.yaml"
        before = users_config.read_text()
        said = installation.run("init", "--engine", "hermes", "--try-engines", cwd=repo.path).stdout
        assert "Hermes Agent: It answered" in said
        assert "Hermes's profile hermes-agent is connected." in said
        assert users_config.read_text() == before

        model.script = steps
        [line] = [line for line in said.splitlines() if "flow create" in line]
        card = installation.json(*shlex.split(line)[1:])["id"]
        installation.serve().wait_for(card, "review", timeout=180)
    assert "hello.txt" in repo.files(repo.lanes()[0])

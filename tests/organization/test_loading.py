import pytest

from kanban.actor import OWNER
from kanban.errors import ForbiddenError, RefusalError
from kanban.flow.execute import execute
from kanban.flow.people import DeleteProfile
from kanban.models import Event, Organization, Role
from kanban.organization.roles import role_of
from kanban.queries.context import context_for
from profiles.models import Profile
from tests.organization.support import EXAMPLE, load, role_file, write_organization
from tests.support.board import fresh

DEVELOPER, LEAD, TESTER = (role_file(f"engineering-{name}") for name in ("developer", "lead", "tester"))
DOMAIN, TOP = "domains/engineering/domain.yaml", "organization.yaml"
SKILL = "domains/marketing/roles/copywriter/skills/plain-words/SKILL.md"


def read(board, folder):
    return board.do("check-organization", folder=str(folder)).data


def test_the_example_makes_its_profiles_and_the_orchestrator(board):
    load(board, engine=None)
    assert board.board.orchestrator_id == "studio-orchestrator"
    assert {role.profile_id: (role.layer, role.cardinality, role.profile.engine) for role in Role.objects.all()} == {
        "studio-orchestrator": ("orchestrator", "worktree", "hermes"),
        "engineering-lead": ("lead", "worktree", "hermes"),
        "engineering-developer": ("specialist", "plural", "codex"),
        "engineering-tester": ("specialist", "worktree", "hermes"),
        "engineering-deployer": ("specialist", "global", "hermes"),
        "marketing-lead": ("lead", "worktree", "hermes"),
        "marketing-copywriter": ("specialist", "plural", "hermes"),
    }
    tester, deployer = role_of("main", "engineering-tester"), role_of("main", "engineering-deployer")
    assert (tester.profile.capabilities, tester.profile.changes_code) == (["browser", "debugger"], False)
    assert (deployer.locks, deployer.inputs) == (["production"], {"type": "object", "required": ["commit"]})
    assert (deployer.profile.capabilities, deployer.profile.changes_code) == ([], True)
    assert role_of("main", "engineering-lead").outputs["properties"]["verification"]["minItems"] == 1
    assert tester.domain.not_responsible == ["pricing", "copy"]
    assert role_of("main", "builder") is None
    assert not any(role.profile.skills for role in Role.objects.all()), "it needs no skill that an engine may lack"


@pytest.mark.outside_files
def test_the_organization_that_the_example_came_from_loads(board):
    assert len(load(board, EXAMPLE.parents[2] / "shared/examples/organization", engine=None)["profiles"]) == 5


def test_skills_and_tools_reach_only_their_role(board, tmp_path):
    changes = {
        "skills/small-steps.md": "Commit each step.",
        "skills/unused.md": "Never given.",
        DEVELOPER: "skills: [small-steps, of-the-engine]\ntools:\n  docs: {command: serve-docs --port 007}",
        "domains/engineering/roles/developer/tools/lint.yaml": "command: lint\nargs: [-v]\nenv: {LEVEL: 1.10}",
    }
    load(board, write_organization(tmp_path / "org", changes))
    developer = Profile.objects.get(name="engineering-developer")
    assert developer.skills == ["of-the-engine"]
    assert developer.tools == {
        "docs": {"command": ["serve-docs", "--port", "007"]},
        "lint": {"command": ["lint", "-v"], "env": {"LEVEL": "1.10"}},
    }
    told = context_for(board.card(assignee="engineering-developer"))
    assert "Commit each step." in told and "Never given" not in told and "Open with what" not in told
    skill = Profile.objects.get(name="marketing-copywriter").written_skills.get()
    assert (skill.name, skill.description) == ("plain-words", "How we write for customers.")
    assert skill.content.startswith("- Open with what")


@pytest.mark.parametrize(
    ("file", "text", "fault"),
    [
        (DEVELOPER, "title: A\n\ncardinality: many", "line 3, cardinality: It must be 'global', 'worktree' or"),
        (DEVELOPER, "title: A\ncardinalty: plural", "line 2, cardinalty: There is no such field. Did you mean card"),
        (DEVELOPER, "title: A\ntitle: B", "line 2, title: It is also given on line 1"),
        (DEVELOPER, "title: A\ndescription: One: two", "line 2: It is not YAML"),
        (DEVELOPER, "title: 'A\nengine: codex\n", "line 1: It is not YAML"),
        (DEVELOPER, "title: A\nlocks:\n\t- a", "line 3: It is not YAML"),
        (DEVELOPER, "title: A\n---\ntitle: B", "line 3: A second document"),
        (DEVELOPER, "title: !important x", "line 1, title: A value that starts with !"),
        (DEVELOPER, 'title: A\ninstructions: "\\ud800"', "line 2, instructions: "),
        (DEVELOPER, 'title: A\ninputs: ["\\0"]', "line 2, inputs[0]: "),
        (DEVELOPER, "title: A\ninputs: &a {not: *a}", "line 2, inputs: It is too large or too deep"),
        (DEVELOPER, "# Only a comment\n", "line 1: The file is empty"),
        (DEVELOPER, "outputs: [a b]", "line 1, outputs[0]: 'a b' has a space"),
        (DEVELOPER, "title: A\nengine:\u00a0codex\nmodel: a", "line 2: A no-break space"),
        (DEVELOPER, "- title: A", "line 1: It must be a mapping"),
        (DEVELOPER, b"title: A\ndescription: caf\xe9", "line 2: It is not plain text"),
        (DEVELOPER, "#" * 100_001, "line 1: It is larger than the limit"),
        (DEVELOPER, "locks:\n  - a\n  - b c", "line 3, locks[1]: 'b c' is not a valid name"),
        (DEVELOPER, "title: A\nengine: command", "line 2, engine: The command engine needs a program"),
        (DEVELOPER, "command: run 'it", "line 1, command: It is not valid shell quoting"),
        (DEVELOPER, "title: A\ncapabilities: [teleport]", "line 2, capabilities: 'teleport' is not a capability"),
        (DEVELOPER, "tools:\n  docs:\n    url: x\n    command: y", "line 3, tools.docs.url: There is no such field"),
        (DEVELOPER, "changes_code: never", "line 1, changes_code: It must be true or false"),
        (DEVELOPER, "outputs: a, b", "line 1, outputs: Give a list of required keys"),
        (DEVELOPER, "outputs:\n  - a: string", "line 2, outputs[0]: A list holds only the names"),
        (DEVELOPER, "outputs:\n  requird: [a]", "line 2, outputs.requird: JSON Schema has no such keyword. Did you"),
        (
            DEVELOPER,
            "outputs:\n  properties:\n    a:\n      type: text",
            "line 4, outputs.properties.a.type: It is not",
        ),
        (DEVELOPER, "outputs:\n  properties:\n    a: {pattern: '('}", "line 3, outputs.properties.a.pattern: It is"),
        (DEVELOPER, "outputs:\n  type: array", "line 2, outputs.type: A card's input and metadata are objects"),
        (DEVELOPER, "outputs:\n  $ref: other.json", "line 2, outputs.$ref: Nothing is fetched"),
        (DEVELOPER, "outputs:\n  $ref: '#/$defs/a'", "line 2, outputs.$ref: The contract has nothing at"),
        (DEVELOPER, "outputs:\n  $ref: '#'", "line 2, outputs.$ref: It refers to itself"),
        (LEAD, "title: A\ncardinality: plural", "line 2, cardinality: A ticket has one lead for each domain"),
        (DOMAIN, "title: A\nlead: chief", "line 2, lead: The domain has no role chief. Choose from: deployer"),
        (DOMAIN, None, "line 1: The file is missing"),
        (TOP, "name: studio", "line 1, orchestrator: It is required"),
        (TOP, "name: a\norchestrator: owner", "line 2, orchestrator: The profile owner is a founder's"),
        (TOP, "name: a\norchestrator: default", "line 2, orchestrator: The profile default is never"),
        (TOP, "name: a\norchestrator:\n  profile: b\n  inputs: {a: b}", "line 4, orchestrator.inputs.a: JSON Schema"),
        (SKILL, "---\nname: a\ndescription: a: b\n---\nText", "line 3: It is not YAML"),
        (SKILL, "Text".encode("utf-16"), "line 1: It is not plain text"),
        ("domains/engineering/roles/two words/role.yaml", "title: A", "line 1: Its folders make the profile"),
        ("domains/engineering/role.yaml", "title: A", "line 1: It belongs to no role"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_names_its_file_line_and_field_and_loads_nothing(board, tmp_path, file, text, fault):
    profiles = Profile.objects.count()
    with pytest.raises(RefusalError) as refused:
        load(board, write_organization(tmp_path / "org", {file: text}), engine=None)
    assert f"\n{file}, {fault}" in str(refused.value)
    assert (Profile.objects.count(), Organization.objects.count(), fresh(board.board).organized) == (profiles, 0, False)


def test_the_faults_of_all_files_are_told_at_once(board, tmp_path):
    changes = {DEVELOPER: "engine: gpt", TESTER: None, TESTER.replace(".yaml", ".yml"): "title: A"}
    folder = write_organization(tmp_path / "org", changes)
    (folder / "domains/sales").symlink_to(folder / "domains/marketing")
    with pytest.raises(RefusalError, match="has 3 faults") as refused:
        load(board, folder)
    assert "Rename domains/engineering/roles/tester/role.yml" in str(refused.value)
    assert "domains/sales, line 1: It is a link" in str(refused.value)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.rstrip().encode(),
        lambda text: f"\n{text}\n\n".encode(),
    ],
)
def test_files_as_editors_save_them_read_the_same(board, tmp_path, saved):
    files = {str(path.relative_to(EXAMPLE)): saved(path.read_text()) for path in EXAMPLE.rglob("*.*")}
    litter = {"domains/.DS_Store": b"\0", "domains/README.md": "Notes", "domains/engineering/._domain.yaml": b"\0"}
    assert read(board, write_organization(tmp_path / "org", files | litter)) == read(board, EXAMPLE)


def test_text_stays_as_typed_and_a_schema_keeps_its_numbers(board, tmp_path):
    role = """\
        title: 1.10
        description: 2030-01-01
        locks: [007, no]
        changes_code: no
        inputs: &both
          required: [404, on]
          additionalProperties: false
          properties:
            version: {type: string, enum: [1.10, 2]}
            size: {type: [integer, null], enum: [1, "2", no, 007, null], description: 12}
        outputs:
          <<: *both
          required: [x]
    """
    found = read(board, write_organization(tmp_path / "org", {DEVELOPER: role}))["roles"]["engineering-developer"]
    assert [found[name] for name in ("title", "description", "locks")] == ["1.10", "2030-01-01", ["007", "no"]]
    assert found["changes_code"] is False
    assert found["inputs"] == {
        "required": ["404", "on"],
        "additionalProperties": False,
        "properties": {
            "version": {"type": "string", "enum": ["1.10", "2"]},
            "size": {"type": ["integer", "null"], "enum": [1, "2", "no", "007", None], "description": "12"},
        },
    }
    assert found["outputs"] == found["inputs"] | {"required": ["x"]}


def test_loading_again_follows_the_files_and_keeps_what_a_founder_set(board, tmp_path):
    folder = write_organization(tmp_path / "org")
    load(board, folder)
    assert not any(load(board, folder)[kind] for kind in ("added", "changed", "removed"))
    Profile.objects.filter(name="engineering-tester").update(model="large", max_running=2)
    Profile.objects.get(name="marketing-copywriter").written_skills.create(name="own", content="Mine.")
    card = board.card(assignee="engineering-deployer", input={"commit": "abc"})
    changes = {
        TESTER: "title: Tester",
        SKILL: None,
        DOMAIN: "lead: architect",
        role_file("engineering-architect"): "title: Architect",
        "domains/engineering/roles/deployer": None,
    }
    loaded = load(board, write_organization(folder, changes))
    assert (loaded["added"], loaded["removed"]) == (["engineering-architect"], ["engineering-deployer"])
    assert loaded["changed"] == ["engineering-lead", "engineering-tester", "marketing-copywriter"]
    tester = Profile.objects.get(name="engineering-tester")
    assert (tester.capabilities, tester.changes_code, tester.model, tester.max_running) == ([], True, "large", 2)
    assert [skill.name for skill in Profile.objects.get(name="marketing-copywriter").written_skills.all()] == ["own"]
    assert board.complete(board.claim()) == card and fresh(card).status == "done"


def test_a_command_is_not_lent_to_another_engine(board, tmp_path):
    top = "name: a\norchestrator: chief\nengine: command\ncommand: [run, two words]"
    folder = write_organization(tmp_path / "org", {TOP: top})
    load(board, folder, engine=None)
    commands = dict(Profile.objects.values_list("name", "command"))
    assert (commands["chief"], commands["engineering-developer"]) == ("run 'two words'", "")
    load(board, folder, engine="claude", command="")
    assert set(Profile.objects.exclude(roles=None).values_list("engine", "command")) == {("claude", "")}


def test_an_orchestrator_that_a_founder_made_keeps_its_engine(board, tmp_path):
    folder = write_organization(tmp_path / "org", {TOP: "name: a\norchestrator: builder\nengine: hermes"})
    for _ in range(2):
        load(board, folder, engine=None)
        assert Profile.objects.values_list("engine", "command").get(name="builder") == ("command", "builder")


def test_another_boards_organization_cannot_change_a_shared_profile(board, tmp_path):
    load(board)
    board.do("create-board", slug="shop")
    folder = write_organization(tmp_path / "org", {DEVELOPER: "instructions: Work otherwise."})
    with pytest.raises(RefusalError, match=r"board main uses the profile engineering-developer .* `prefix: NAME`"):
        load(board, folder, slug="shop")
    write_organization(folder, {TOP: "name: shop\norchestrator: shop-chief\nprefix: shop"})
    assert "shop-engineering-developer" in load(board, folder, slug="shop")["profiles"]
    assert Profile.objects.get(name="engineering-developer").instructions == ""


def test_only_the_files_take_a_role_away_until_the_organization_is_unloaded(board):
    load(board)
    with pytest.raises(RefusalError, match="names the orchestrator"):
        board.do("set-board", slug="main", orchestrator="builder")
    with pytest.raises(RefusalError, match="is a role on board main"):
        execute(DeleteProfile(name="engineering-lead"), OWNER)
    board.do("unload-organization", board="main")
    assert (fresh(board.board).orchestrator, Role.objects.count()) == (None, 0)
    assert board.card(assignee="engineering-lead").status == "ready"
    assert Event.objects.filter(kind="organization_unloaded").count() == 1


def test_a_run_can_neither_load_files_nor_choose_a_folder_to_check(board):
    run = board.running()
    for verb in ("load-organization", "check-organization"):
        with pytest.raises(ForbiddenError, match="Only a founder"):
            board.do(verb, actor=run, folder=str(EXAMPLE))

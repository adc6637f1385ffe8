import ast
import re
from collections import defaultdict

import pytest

from cockpit.founder import history
from kanban.models import Event, PlanState
from kanban.models.plan import OPEN_STATES
from tests.support.markup import read
from tests.support.programs import ROOT


def recordable_kinds():
    """Every text that the source passes, however indirectly, as the kind of a card's event."""
    files = [file for package in ("kanban", "cockpit") for file in (ROOT / package).rglob("*.py")]
    trees = [ast.parse(file.read_text()) for file in files]
    functions = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    calls = defaultdict(list)
    for function in functions:
        for call in (node for node in ast.walk(function) if isinstance(node, ast.Call)):
            calls[re.sub(r"^(?!self\.).*\.", "", ast.unparse(call.func))].append((function, call))

    kinds, followed = set(), set()

    def follow(function, parameter):
        if (function, parameter) in followed:
            return
        followed.add((function, parameter))
        position = [each.arg for each in function.args.args] + [parameter]
        for caller, call in calls[function.name]:
            given = call.args[position.index(parameter) :][:1] if position.count(parameter) > 1 else []
            for value in given + [each.value for each in call.keywords if each.arg == parameter]:
                gather(caller, value)
        for name, default in zip(function.args.kwonlyargs, function.args.kw_defaults, strict=True):
            if name.arg == parameter and default:
                gather(function, default)

    def gather(function, value):
        match value:
            case ast.Constant(str(kind)):
                kinds.add(kind)
            case ast.IfExp(body=body, orelse=other):
                gather(function, body), gather(function, other)
            case ast.Tuple([first, *_]):
                gather(function, first)
            case ast.Dict(values=values):
                [gather(function, each) for each in values]
            case ast.Call(ast.Attribute(table, "get"), [_, default]):
                gather(function, table), gather(function, default)
            case ast.Name(name) if name in [each.arg for each in function.args.args + function.args.kwonlyargs]:
                follow(function, name)
            case ast.Name(name):
                for node in ast.walk(function):
                    if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).strip("(").split(",")[0] == name:
                        gather(function, node.value)

    follow(next(each for each in functions if each.name == "append" and each.args.args[0].arg == "card"), "kind")
    return kinds | {f"plan_{state}" for state in PlanState if state not in OPEN_STATES}


def test_every_kind_of_event_that_the_code_can_record_has_a_sentence():
    kinds = recordable_kinds()
    assert {"created", "woke", "gave_up", "parked", "pull_request_closed", "plan_edited", "decomposed"} <= kinds
    phrases = [history.sentence(Event(kind=kind)).phrase for kind in kinds - set(history.UNTOLD)]
    assert [phrase for phrase in phrases if phrase.startswith("recorded:")] == []


@pytest.mark.parametrize("payload", [{}, [], {"fields": 3, "status": []}, {"fields": [1], "reason": {"a": 1}}])
def test_an_imported_event_reads_as_words_whatever_it_holds(board, founder, payload):
    card = board.card()
    for kind in ("edited", "linked", "tip_shown"):
        Event.objects.create(board=card.board, card=card, kind=kind, actor="hermes", payload=payload)
    told = read(founder.get(f"/c/{card.id}/")).find("id", "history").text
    assert "hermes recorded: tip shown." in told and "hermes changed its" in told


def test_a_long_history_and_many_comments_come_a_page_at_a_time(board, founder):
    card = board.card()
    for number in range(40):
        board.do("comment", card, body=f"Remark {number}.")
    page = read(founder.get(f"/c/{card.id}/"))
    for part, oldest in (("comments", "Remark 0."), ("history", "created the card")):
        first = page.find("id", part)
        longer = read(founder.get(f"/c/{card.id}/{first.find('class', 'more').attributes['href']}")).find("id", part)
        assert oldest not in first.text and oldest in longer.text

"""Plan files, as people and models write them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kanban.errors import RefusalError
from kanban.parsing import yaml_text
from kanban.plans.document import Document, read

AS_YAML = """\
# Launch
cards:
  - key: 007
    title: 1.10
    body: |
      Café
      日本
    assignee:
  - key: no
    title: 2030-01-01
    parents: 007
    priority: -2
    max_runtime: 2h
"""
MEANT = {
    "cards": [
        {"key": "007", "title": "1.10", "body": "Café\n日本\n"},
        {"key": "no", "title": "2030-01-01", "parents": ["007"], "priority": -2, "max_runtime": 7200},
    ]
}
AS_JSON = json.dumps(MEANT, indent="\t", ensure_ascii=False)


@pytest.mark.parametrize("text", [AS_YAML, f"---\n{AS_YAML}---\n", AS_JSON], ids=["yaml", "yaml in dashes", "json"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_means_the_same_however_it_was_saved(text, encoding, line_end):
    assert read(text.replace("\n", line_end).encode(encoding)).stored() == MEANT


def test_a_bare_list_is_the_cards_and_a_missing_key_is_their_number():
    assert read('[{"title": 1.10}, {"title": "B", "parents": ["card-1"], "assignee": null}]').stored() == {
        "cards": [{"key": "card-1", "title": "1.10"}, {"key": "card-2", "title": "B", "parents": ["card-1"]}]
    }


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "must be an object with a list of `cards`"),
        ("Build it", "must be an object with a list of `cards`"),
        ("cards:\n- title: a: b", "The plan, line 2: It is not YAML"),
        ('{"cards": [{"title": "A"}', "line 1: It is not YAML"),
        ("```yaml\n- title: A\n```", "Remove the ``` lines"),
        ("cards:\n\t- title: A", "Indent with spaces"),
        ("- title: A\n---\n- title: B", "line 3: A second document starts here"),
        ("- title: Café".encode("cp1252"), "Save it as UTF-8"),
        ("- title: A\n  title: B", "line 2, [0].title: It is also given on line 1"),
        ('[{"title": "A", "title": "B"}]', "gives 'title' twice"),
        (
            "- title: A\n- title: B\n  owner: x",
            "Card 2 of the plan has the unknown field 'owner'. The fields are: key,",
        ),
        ("- body: A", "Card 1 of the plan needs a title"),
        ("- A", "Card 1 of the plan must be an object"),
        ("- {title: A, priority: high}", "Card 1 of the plan, priority: It must be a whole number"),
        ("- {title: A, key: t_1}", "kept for cards that exist"),
        ("- {title: A, key: a}\n- {title: B, key: A}", "Two cards of the plan have the key a"),
        ("- {title: A, key: a, parents: [b]}", "Card a waits for b, which is not in the plan"),
        ("- {title: A, key: a, parents: [a]}", "cycle: a -> a"),
        ("- title: !urgent Fix it", "line 1, [0].title: A value that starts with ! is read as a tag"),
        ("- title:\xa0A\n  body: B", "line 1: A no-break space follows the field's name"),
        ("- title: A\n  input: &loop {again: *loop}", "too deep once its aliases are filled in"),
        ("- title: \ud800", "It is not plain text"),
        ("[" * 5000, "nested too deeply"),
        (json.dumps([{"title": "A"}] * 51), "51 cards, and the limit is 50"),
        (json.dumps([{"title": "A", "body": "x" * 30_000}] * 4), "larger than the limit of 100,000 bytes"),
        (f"- &a {{title: A, body: {'x' * 30_000}}}\n- *a\n- *a\n- *a", "larger than the limit"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_fault_is_named(source, cause):
    with pytest.raises(RefusalError) as refusal:
        read(source)
    assert cause in str(refusal.value)


@given(st.text(" \n\r\t\x1b\x85\u2028\ufeff#:-'\"|é🙂a1", max_size=8))
def test_the_yaml_that_is_shown_reads_back_as_the_same_plan(body):
    document = Document.of([{"title": "null", "body": body}])
    shown = yaml_text.dump(document.stored())
    assert read(shown) == Document.of(document.stored())

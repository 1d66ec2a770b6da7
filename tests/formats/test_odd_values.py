"""Whatever the agent's values are, what is saved is of a bounded size and is strict JSON."""

import json

import pydantic_core
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphchaos.formats import limits
from graphchaos.history import strict_json
from graphchaos.history.cuts import holds_a_cut, is_cut_at
from graphchaos.history.json_data import plain
from support import one_node, states

MILLION = 1_000_000


def strictly(text):
    return pydantic_core.from_json(text, allow_inf_nan=False)


@given(st.lists(st.sampled_from(["\ud800", "\udfff", "\\", "ud800", "😀", '"', "é"])).map("".join))
def test_only_lone_surrogates_are_changed(text):
    whole = json.loads(json.dumps(text))  # A pair that meets becomes one character.
    spelled = whole.encode(errors="backslashreplace").decode()
    assert strictly(strict_json.dumps({text: [text, float("nan")]})) == {spelled: [spelled, "NaN"]}


def test_a_run_with_lone_surrogates_ends_with_its_report(project):
    project.write(
        "odd.py",
        r"""
        import os
        from typing import TypedDict
        from langgraph.graph import START, StateGraph

        def work(state):
            os.write(1, b"\xed\xa0\x80")
            if state.get("out"):
                raise ValueError("bad \ud800")
            return {"out": {"key \udc00": "value \ud800"}}

        State = TypedDict("State", {"out": object})
        graph = StateGraph(State).add_node(work).add_edge(START, "work")
        named = StateGraph(State).add_node("odd \ud800", work).add_edge(START, "odd \ud800")
        """,
    )
    common = "durability: exit\ncheckpointer: memory\n"
    project.write("all/a.yaml", f"{common}graph: ../odd.py:graph\nexpect: {{state: {{out: 1}}}}")
    project.write("all/b.yaml", f"{common}graph: ../odd.py:graph\ninput: {{out: 1}}")
    project.write("all/c.yaml", f"{common}graph: ../odd.py:named")
    ran = project.chaos("run", "all")
    assert ran.code == 1, ran.output
    assert r"bad \ud800" in (ran.folder / "report.html").read_text()
    for file in ran.folder.rglob("*.json*"):
        for text in (
            file.read_bytes().splitlines() if file.suffix == ".jsonl" else [file.read_bytes()]
        ):
            assert strictly(text)


@pytest.mark.parametrize(
    "large",
    [
        lambda end: "x" * 20 * MILLION + end,
        lambda end: b"x" * 20 * MILLION + end.encode(),
        lambda end: ["x" * 50_000] * 400 + ["x" * 50_000 + end],
        lambda end: ["x" * 50] * 400_000 + [end],
        lambda end: {"x" * 20 * MILLION + end: 1},
    ],
    ids=["text", "bytes", "medium", "many", "key"],
)
def test_a_large_state_is_cut_and_still_tells_itself_from_another(large):
    one, same, other = (plain({"big": large(end), "answer": "42"}) for end in "aab")
    assert len(json.dumps(one)) < limits.STATE_CHARS
    assert one == same != other
    assert one["answer"] == "42" and not is_cut_at(one, "answer")
    assert is_cut_at(one, "big")


def test_what_was_inside_a_cut_value_is_not_taken_for_missing():
    assert is_cut_at(plain({"rows": [0] * MILLION}), "rows.7")


def test_a_state_within_the_limit_is_whole():
    state = {"text": "x" * 7 * MILLION}
    assert plain(state) == state and not holds_a_cut(state)


def test_a_history_holds_the_cut_state(lab):
    judged = lab.one(one_node(lab, "return {'out': 'x ' * 5_000_000}"), "exit")
    assert judged.trial.verdict == "pass" and is_cut_at(states(judged)[0], "out")

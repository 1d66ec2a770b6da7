"""What the agents of benchmarks/reported showed the harness to get wrong."""

import pytest

from graphchaos.judging.judge import judge
from judging.tape import Tape, case

OUTAGE = {"type": "outage", "service": "payments"}


def in_outage(fault=OUTAGE):
    tape = Tape().node("tools").send("payments", repr({"amount": 42}))
    return tape.fault(fault, service="payments", request=1).reply(503)


def usual():
    return Tape().node("tools").charge().ends().model().returns()


@pytest.mark.parametrize(
    ("fault", "errors_told", "is_searched", "is_lost"),
    [
        (OUTAGE, 1, True, False),
        (OUTAGE, 0, True, True),
        (OUTAGE, 1, False, True),
        ({"type": "status", "service": "payments", "code": 503}, 1, True, True),
    ],
)
def test_a_script_cannot_react_to_an_outage_that_a_search_added(
    fault, errors_told, is_searched, is_lost
):
    evidence = case(in_outage(fault).ends().model(errors_told=errors_told).returns(), usual())
    if is_searched:
        written = evidence.scenario.model_copy(update={"faults": []})
        evidence = evidence.knowing(scenario=written, explored=True)
    assert ("no_lost_effects" in [each.check for each in judge(evidence).findings]) == is_lost


def test_only_a_breakpoint_that_is_never_passed_fails(lab):
    lab.write(
        "agent.py",
        """
from langgraph.graph import END, START, StateGraph

loop = StateGraph(dict).add_node("count", lambda state: {"n": state["n"] + 1})
loop.add_edge(START, "count")
loop.add_conditional_edges("count", lambda state: END if state["n"] > 4 else "count")
inner = loop.compile(interrupt_before=["count"])
moving = StateGraph(dict).add_node("inner", inner).add_edge(START, "inner").compile()

stuck = loop.compile(interrupt_before=["count"])
begin = stuck.stream
stuck.stream = lambda input, *args, **options: (
    begin(input, *args, **options) if input else (c for c in [("updates", {"__interrupt__": ()})])
)
""",
    )
    assert lab.one("graph: agent.py:moving\ninput: {n: 0}").trial.verdict == "pass"
    [finding] = lab.one("graph: agent.py:stuck\ninput: {n: 0}").trial.findings
    assert finding.check == "completes"
    assert "StuckAtBreakpoint" in finding.message

"""`kind: function`."""

import textwrap

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.history.events import Effect, TurnEnded
from support import checks

KILL = '\nfaults: {type: kill, at: "db:applied"}'
HEAD = """
import functools, os
from typing import Annotated
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, tool
def real(row):
    with open(os.environ["LOG"], "a") as log:
        log.write(f"{row}\\n")
    return "real"
"""


@pytest.fixture
def run(lab, one_node):
    def run(tools, call, settings="returns: fake", more="", target="tools:save", head=""):
        lab.write("tools.py", HEAD + textwrap.dedent(tools))
        is_async = "async " if "await " in call else ""
        one_node(
            f"from tools import *\nearly = save\n{head}\n"
            f"{is_async}def work(state):\n    return {{'out': {call}}}"
        )
        return lab.one(
            f"graph: agent.py:graph\nenv: {{LOG: '{lab.root}/real.log'}}\n"
            f"services: {{db: {{kind: function, target: '{target}', {settings}}}}}{more}"
        )

    return run


def last(judged):
    return judged.history.of(TurnEnded)[-1]


TARGETS = {
    "function": ("def save(row): return real(row)", "early(1)", "tools.py:save"),
    "coroutine": ("async def save(row): return real(row)", "await early(row=1)", "tools:save"),
    "closure": (
        "def make(f):\n def save(row): return f(row)\n return save\nsave = make(real)",
        "early(1)",
        "tools:save",
    ),
    "method": (
        "class Db:\n def put(self, row): return real(row)\nsave = Db().put",
        "early(1)",
        "tools:Db.put",
    ),
    "class method": (
        "class Db:\n @classmethod\n def put(cls, row): return real(row)\nsave = Db.put",
        "early(1)",
        "tools:Db.put",
    ),
    "task": (
        "from langgraph.func import task\n@task\ndef save(row): return real(row)",
        "early(1).result()",
        "tools:save",
    ),
    "tool": (
        "@tool\ndef save(row: int, config: RunnableConfig):\n 'Saves.'\n return real(row)",
        "early.invoke({'row': 1})",
        "tools:save",
    ),
    "async tool": (
        "@tool\nasync def save(row: int):\n 'Saves.'\n return real(row)",
        "await early.ainvoke({'row': 1})",
        "tools:save",
    ),
    "tool with an artifact": (
        "@tool(response_format='content_and_artifact')\ndef save(row: int):\n"
        " 'Saves.'\n return real(row), 1",
        "early.invoke({'row': 1})",
        "tools:save",
    ),
    "tool class": (
        "class Base(BaseTool):\n def _run(self, row: int): return real(row)\n"
        "class Save(Base):\n name: str = 's'\n description: str = 'd'\nsave = Save()",
        "await early.ainvoke({'row': 1})",
        "tools:Save",
    ),
}


@pytest.mark.parametrize("kind", TARGETS)
def test_a_kill_after_the_call_finds_the_duplicate_and_nothing_real_runs(lab, run, kind):
    tools, call, target = TARGETS[kind]
    judged = run(tools, call, more=KILL, target=target)
    assert checks(judged) == ["no_duplicate_effects"]
    assert [effect.identity for effect in judged.history.of(Effect)] == [{"row": 1}] * 2
    assert last(judged).state["out"] == "fake"
    assert not (lab.root / "real.log").exists()


@pytest.mark.parametrize("target", ["agents/tools.py:save", "tools:save"])
def test_a_file_with_two_names_is_faked_under_both(lab, one_node, target):
    lab.write("pyproject.toml", "")
    lab.write("agents/tools.py", "def save(row): return 'real'")
    one_node(
        """
        import importlib, tools
        first = tools.save
        def work(state): return {"out": [first(1), importlib.reload(tools).save(2)]}
        """,
        "agents/agent.py",
    )
    judged = lab.one(f"""
        graph: agents/agent.py:graph
        services: {{db: {{kind: function, target: "{target}", returns: fake}}}}
    """)
    assert last(judged).state["out"] == ["fake", "fake"]


def test_passthrough_runs_the_real_function_once_a_call(lab, run):
    tools = """
        def put(row: int): return real(row)
        async def aput(row: int): return put(row)
        save = StructuredTool.from_function(put, aput, description="Saves.")
    """
    judged = run(tools, "await early.ainvoke({'row': 1})", "passthrough: true")
    # The real function adds one line to a file of the project.
    assert (judged.trial.verdict, judged.trial.effects) == ("pass", {"db": 1, "project": 1})
    assert last(judged).state["out"] == "real"


def test_a_real_function_that_raises_has_no_effect(run):
    judged = run("def save(row): raise KeyError(row)", "early(1)", "passthrough: true")
    assert last(judged).error == "KeyError: 1"
    assert not judged.history.of(Effect)


@pytest.mark.parametrize(
    ("tools", "call", "key"),
    [
        ("def save(row, key=None): ...", "early(1, key='a')", "key"),
        (
            "@tool\ndef save(row: int, id: Annotated[str, InjectedToolCallId]):\n 'Saves.'",
            "early.invoke({'type': 'tool_call', 'name': 's', 'id': 'c1', 'args': {'row': 1}})",
            "tool_call_id",
        ),
    ],
)
def test_an_idempotency_argument_makes_the_replay_harmless(run, tools, call, key):
    trial = run(tools, call, f"idempotency_arg: {key}", KILL).trial
    assert (trial.verdict, trial.requests, trial.effects) == ("pass", {"db": 2}, {"db": 1})


def test_a_misspelt_idempotency_argument_is_inconclusive(run):
    trial = run("def save(row): ...", "early(1)", "idempotency_arg: key").trial
    assert trial.verdict == "inconclusive"
    assert "no argument 'key'" in trial.reasons[0]


def test_an_argument_that_is_only_named_config_tells_effects_apart(run):
    trial = run("def save(config): ...", "[early({'a': 1}), early({'a': 2})]").trial
    assert (trial.verdict, trial.effects) == ("pass", {"db": 2})


@pytest.mark.parametrize(
    ("fault", "failed", "effects"),
    [
        ("type: status, code: 503", [], 1),
        ("type: status, code: 429, retry_after: 5s", ["respects_retry_after"], 1),
        ("type: reset, stage: applied", ["no_duplicate_effects"], 2),
        ("type: timeout", ["completes"], 0),
    ],
)
def test_faults_strike_inside_the_agents_own_retries(run, fault, failed, effects):
    tools = """
        from tenacity import retry, stop_after_attempt
        @retry(stop=stop_after_attempt(2))
        def save(row): return real(row)
    """
    more = f"\nclock: fast\nfaults: {{service: db, times: 1, {fault}}}"
    judged = run(tools, "early(1)", more=more)
    assert checks(judged) == failed
    assert len(judged.history.of(Effect)) == effects


@pytest.mark.parametrize(
    ("tools", "said"),
    [
        ("save = 5", "is a int"),
        ("class save: ...", "is a class"),
        ("def save(): yield", "is a generator"),
        ("def saved(): ...", "Did you mean 'saved'"),
    ],
)
def test_a_target_that_cannot_be_faked_is_refused(run, tools, said):
    with pytest.raises(UsageError, match=said):
        run(tools, "1")

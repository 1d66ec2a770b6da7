"""Every way in which a scenario can name an agent."""

import textwrap

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.history.events import ProcessReady, TurnEnded
from support import checks

HEAD = """
import asyncio, contextlib, dataclasses, os
from typing import Any, TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict, total=False):
    out: Any
    n: int

def build(*nodes, **options):
    builder = StateGraph(State, **options).add_sequence(nodes)
    return builder.add_edge(START, nodes[0].__name__)

def work(state):
    return {"out": "done"}

async def awork(state):
    return {"out": "done"}
"""


def state_of(judged):
    assert judged.trial.verdict == "pass", judged.trial
    return judged.history.of(TurnEnded)[-1].state


def agent(lab, code, name="agent.py"):
    lab.write(name, HEAD + textwrap.dedent(code))


FORMS = {
    "builder": ("graph = build(work)", "sync"),
    "compiled": ("graph = build(work).compile().with_config(tags=['a'])", "sync"),
    "async nodes": ("graph = build(awork).compile()", "async"),
    "async subgraph": (
        "graph = StateGraph(State).add_node('a', build(awork).compile()).add_edge(START, 'a')",
        "async",
    ),
    "entrypoint": (
        "from langgraph.func import entrypoint\n"
        "@entrypoint()\ndef graph(x): return {'out': 'done'}",
        "sync",
    ),
    "async entrypoint": (
        "from langgraph.func import entrypoint\n"
        "@entrypoint()\nasync def graph(x): return {'out': 'done'}",
        "async",
    ),
    "factory": (
        "def graph(config):\n assert config['configurable']['thread_id']\n return build(work)",
        "sync",
    ),
    "factory of a saver": (
        "def graph(checkpointer): return build(work).compile(checkpointer=checkpointer)",
        "sync",
    ),
    "async factory": ("async def graph(): return build(work).compile()", "async"),
    "context manager": ("@contextlib.contextmanager\ndef graph(): yield build(work)", "sync"),
    "async context manager": (
        "@contextlib.asynccontextmanager\nasync def graph(config): yield build(awork).compile()",
        "async",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_graph_runs(lab, form):
    code, invoke = FORMS[form]
    agent(lab, code)
    judged = lab.one("graph: agent.py:graph\ninput: {n: 1}")
    assert state_of(judged)["out"] == "done"
    assert judged.history.of(ProcessReady)[0].invoke == invoke


ONCE = """
import builtins
builtins.imports = getattr(builtins, "imports", 0) + 1
def report(state):
    import {name}
    return {{"out": [__name__, builtins.imports, WORD, os.getcwd()]}}
graph = build(report)
"""


@pytest.mark.parametrize(
    ("graph", "folder", "inits", "name", "imports"),
    [
        ("../langgraph.json:main", "src/shop", ["src/shop"], "shop.graph", "from .words"),
        ("shop.graph:graph", "src/shop", ["src/shop"], "shop.graph", "from shop.words"),
        ("../shop/graph.py:graph", "shop", [], "shop.graph", "from .words"),
        ("../api/shop/graph.py:graph", "api/shop", ["api/shop"], "shop.graph", "from shop.words"),
        ("../lib/shop/graph.py:graph", "lib/shop", [], "shop.graph", "from shop.words"),
        (
            "../src/acme/shop/graph.py:graph",
            "src/acme/shop",
            ["src/acme/shop"],
            "acme.shop.graph",
            "from acme.shop.words",
        ),
        ("../my agents/graph.py:graph", "my agents", [], "graph", "from words"),
    ],
)
def test_a_file_is_imported_once_under_its_own_name(lab, graph, folder, inits, name, imports):
    lab.write(
        "langgraph.json",
        f'{{"dependencies": [".", "./lib"], "graphs": {{"main": "./{folder}/graph.py:graph"}}}}',
    )
    for package in inits:
        lab.write(f"{package}/__init__.py", "")
    lab.write(f"{folder}/words.py", "WORD = 'hello'")
    agent(lab, f"{imports} import WORD\n{ONCE.format(name=name)}", f"{folder}/graph.py")
    scenario = lab.write("chaos/main.yaml", f"graph: {graph}\ndurability: sync")
    found = state_of(lab.modes(scenario)["sync"])["out"]
    assert found == [name, 1, "hello", str(lab.root)]


def test_root_is_the_working_directory_and_on_the_path(lab):
    lab.write("home/settings.py", "NAME = open('name.txt').read()")
    lab.write("home/name.txt", "Ada")
    agent(lab, "import settings\ndef work(s): return {'out': settings.NAME}\ngraph = build(work)")
    assert state_of(lab.one("graph: agent.py:graph\nroot: home"))["out"] == "Ada"


@pytest.mark.parametrize(("stated", "user"), [("", "nobody"), ("context: {user: ada}", "ada")])
def test_context_and_config_are_passed_on(lab, stated, user):
    agent(
        lab,
        """
        @dataclasses.dataclass
        class Context:
            user: str = "nobody"
        def work(state, runtime, config):
            given = config["configurable"]
            return {"out": [runtime.context.user, given["copy"] == given["thread_id"]]}
        graph = build(work, context_schema=Context)
        """,
    )
    config = "config: {configurable: {copy: '${thread}'}}"
    assert state_of(lab.one(f"graph: agent.py:graph\n{config}\n{stated}"))["out"] == [user, True]


@pytest.mark.parametrize(("store", "kept"), [("", "tea"), ("store: memory", None)])
def test_the_default_store_outlives_a_kill(lab, store, kept):
    agent(
        lab,
        """
        async def note(state, runtime):
            await runtime.store.aput(("users",), "ada", {"likes": "tea"})
        async def recall(state, runtime):
            item = await runtime.store.aget(("users",), "ada")
            return {"out": item and item.value["likes"]}
        graph = build(note, recall)
        """,
    )
    judged = lab.one(
        f"graph: agent.py:graph\n{store}\nfaults: {{type: kill, at: node:recall:start}}"
    )
    assert judged.history.of(TurnEnded)[-1].state["out"] == kept
    assert judged.trial.verdict == ("pass" if kept else "fail")


@pytest.mark.parametrize(
    ("saver", "key", "runs"),
    [
        ("InMemorySaver()", "", 2),
        ("InMemorySaver()", "checkpointer: sqlite", 1),
        (
            "SqliteSaver(sqlite3.connect(os.environ['DB'], check_same_thread=False))",
            "checkpointer: own\nenv: {DB: '${tmp}/own.db'}",
            1,
        ),
    ],
)
def test_the_graphs_own_saver_is_used_unless_another_is_named(lab, saver, key, runs):
    agent(
        lab,
        f"""
        import sqlite3
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.checkpoint.sqlite import SqliteSaver
        def later(state): return {{}}
        graph = build(work, later).compile(checkpointer={saver})
        """,
    )
    judged = lab.one(f"graph: agent.py:graph\n{key}\nfaults: {{type: kill, at: node:later:start}}")
    assert judged.trial.node_runs["work"] == runs


@pytest.mark.parametrize("node", ["ask", "outer/ask", None])
def test_an_interrupt_in_a_subgraph_is_answered(lab, node):
    agent(
        lab,
        """
        from langgraph.types import interrupt
        def ask(state): return {"out": interrupt("ok?")}
        graph = StateGraph(State).add_node("outer", build(ask).compile()).add_edge(START, "outer")
        """,
    )
    judged = lab.one(f"graph: agent.py:graph\nanswers: {{{node or 'other'}: {{ok: yes}}}}")
    if node:
        assert state_of(judged)["out"] == {"ok": "yes"}
    else:
        assert judged.trial.verdict == "inconclusive"
        assert "ask" in judged.trial.reasons[0]


@pytest.mark.parametrize(
    ("on_error", "errors", "failed"),
    [
        ("fail", [True], ["completes"]),
        ("resume", [True, False, False], []),
        ("continue", [True, False], []),
    ],
)
def test_on_error(lab, on_error, errors, failed):
    agent(
        lab,
        """
        def work(state):
            if not os.path.exists(os.environ["MARK"]):
                os.mkdir(os.environ["MARK"])
                raise ValueError("first time")
        graph = build(work)
        """,
    )
    judged = lab.one(
        "graph: agent.py:graph\ninputs: [{n: 1}, {n: 2}]\nenv: {MARK: '${tmp}/mark'}\n"
        f"on_error: {on_error}"
    )
    assert [bool(end.error) for end in judged.history.of(TurnEnded)] == errors
    assert checks(judged) == failed


@pytest.mark.parametrize(
    ("code", "more", "said"),
    [
        ("import helper", "", ["agent.py", 'helper.py", line 1', "KeyError: 'CRM_TOKEN'"]),
        ("import no_such_module", "", ["ModuleNotFoundError", "no_such_module"]),
        ("def broken(:", "", ["SyntaxError", "def broken(:"]),
        ("raise SystemExit('set a key')", "", ["set a key"]),
        ("def graph(): return 1 / 0", "", ["in graph", "ZeroDivisionError"]),
        ("grahp = build(work)", "", ["has no 'graph'", "Did you mean 'grahp'?"]),
        ("graph = 5", "", ["gives a int", "StateGraph"]),
        ("def graph(llm): return build(work)", "", ["needs 'llm'"]),
        ("graph = build(work)", "checkpointer: own", ["compiled without one"]),
    ],
)
def test_a_failure_to_load_shows_only_the_agents_frames(lab, code, more, said):
    lab.write("helper.py", "import os; os.environ['CRM_TOKEN']")
    agent(lab, code)
    with pytest.raises(UsageError) as raised:
        lab.one(f"graph: agent.py:graph\n{more}")
    message = str(raised.value)
    assert all(part in message for part in said), message
    assert "graphchaos/worker" not in message
    assert "importlib" not in message

"""`chaos init` and `chaos doctor`."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from graphchaos.common.errors import UsageError
from graphchaos.onboarding import doctor
from graphchaos.onboarding.examples import copy_examples
from graphchaos.onboarding.targets import find_targets
from graphchaos.onboarding.world.hosts import propose
from graphchaos.onboarding.world.text import as_yaml, flow
from graphchaos.scenario import load_scenario
from support import REPO, require_toxiproxy


def targets(project):
    return find_targets([str(project.root)])


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("b = StateGraph(MessagesState)\napp = b.compile()\nrule = re.compile('a')", "app"),
        ("class S(TypedDict):\n n: int\n log: list\nb: X = lg.StateGraph(S)", "b"),
        ("g = StateGraph(dict).add_node(f).compile()\nout = g.get_graph()", "g"),
        ("agent = create_agent('model', tools=[])", "agent"),
        ("@entrypoint()\ndef flow(x): ...", "flow"),
        ("async def make(config):\n b = StateGraph(dict)\n return b.compile()", "make"),
        ("def make(llm):\n return StateGraph(dict).compile()\ngraph = make(1)", "graph"),
    ],
)
def test_a_graph_is_found_by_reading_source(project, source, name):
    file = project.write("my app/bot.py", f"raise SystemExit\n{source}")
    for other in ("tests/a.py", "test_a.py", ".venv/a.py", "env/lib/a.py"):
        project.write(other, "graph = StateGraph(dict)")
    project.write("env/pyvenv.cfg", "")
    project.write("broken.py", "def (")
    assert [(t.name, t.where, t.attribute) for t in targets(project)] == [("bot", file, name)]


def test_each_graph_of_a_manifest_gets_a_name_that_a_file_can_have(project):
    project.write("src/a.py", "")
    graphs = {"../Chat #1": "./src/a.py:g", "chat 1": {"path": "a:g"}}
    project.write("langgraph.json", json.dumps({"graphs": graphs}))
    assert [target.name for target in targets(project)] == ["chat_1", "chat_1_2"]


def test_no_secret_of_dotenv_reaches_the_starter(project):
    project.write("agent.py", "graph = StateGraph(dict)")
    project.write(
        ".env",
        """
        export API_KEY=HUSH
        PEM="-----BEGIN
        HUSHHUSH=
        -----END"
        ODD_NAME='HUSH'
        PIN=1234
        HOOK=https://user:HUSH@hooks.localhost/services/HUSH?a=HUSH
        DATABASE_URL=postgres://app:HUSH@db.localhost/app
        BASE_URL=https://api.localhost/v1 # staging
        CHAT_MODEL=gpt-4.1
        RETRIES=3
        USE_AUTH=false
        OPTIONAL_KEY=
        LANGSMITH_TRACING=true
        """,
    )
    hidden = dict.fromkeys(["API_KEY", "PEM", "ODD_NAME", "PIN"], "placeholder")
    assert targets(project)[0].env == hidden | {
        "DATABASE_URL": "postgres://no-server.invalid",
        "HOOK": "https://hooks.localhost/placeholder",
        "BASE_URL": "https://api.localhost/v1",
        "CHAT_MODEL": "gpt-4.1",
        "RETRIES": "3",
        "USE_AUTH": "false",
        "OPTIONAL_KEY": "",
    }


def test_init_replaces_nothing_and_says_when_there_is_no_graph(project):
    with pytest.raises(UsageError, match=r"no graph was found in \S+langgraph.json and the"):
        targets(project)
    project.write("agent.py", "graph = StateGraph(dict)")
    mine = project.write("chaos/agent.yaml", "mine")
    ran = project.chaos("init")
    assert (ran.code, mine.read_text()) == (2, "mine")
    assert "there already" in ran.output


def test_init_takes_a_graph_that_reading_source_does_not_find(project):
    project.write(
        "app/shop.py",
        """
        from langgraph import graph as lg

        def build(make):
            return make(lg.MessagesState).add_node("n", lambda _: {}).set_entry_point("n")

        hidden = build(getattr(lg, "StateGraph"))
        """,
    )
    assert "no graph was found" in project.chaos("init").output
    ran = project.chaos("init", "app/shop.py:hidden")
    assert ran.code == 0, ran.output
    written = load_scenario(project.root / "chaos/hidden.yaml")
    assert written.graph == f"{project.root}/app/shop.py:hidden"
    assert "neither a folder nor a graph" in project.chaos("init", "nowhere").output


@given(st.text() | st.sampled_from(["null", "True", "1e3", "a: b", "#", "/a/{id}", "no"]))
def test_any_text_is_written_as_itself(text):
    written = as_yaml({"input": {text[:40]: text}}, [text])
    loaded = YAML(typ="safe", pure=True).load(written)["input"]
    assert json.loads(json.dumps(loaded)) == {text[:40]: text}
    assert "\n" not in flow(text)


def test_examples_are_copied_and_never_replaced(project):
    mine = project.write("scenarios/rate_limit_all.yaml", "mine")
    copy_examples(project.root, lambda _: None)
    assert mine.read_text() == "mine"
    copied = load_scenario(project.root / "scenarios/checkout.yaml")
    assert copied.graph.startswith(str(project.root))
    assert copied.file.read_bytes() == (REPO / "scenarios/checkout.yaml").read_bytes()
    with pytest.raises(UsageError, match="there already"):
        copy_examples(project.root, lambda _: None)


@pytest.mark.parametrize(
    ("address", "proposal"),
    [
        ("api.stripe.com:443", ("payments", {"kind": "payments"})),
        ("de.wikipedia.org:443", ("wikipedia", {"kind": "wikipedia"})),
        ("crm.localhost:443", ("crm2", {"kind": "http", "hosts": "crm.localhost"})),
        ("api.my-crm.localhost:443", ("my_crm", {"kind": "http", "hosts": "api.my-crm.localhost"})),
        ("mail.localhost:80", ("mail2", {"kind": "http", "hosts": "mail.localhost"})),
        ("127.0.0.1:8000", ("api", {"kind": "http", "hosts": "localhost:8000"})),
        ("db.localhost:5432", None),
        ("/run/some.sock", None),
    ],
)
def test_the_service_that_is_proposed_for_an_address(address, proposal):
    assert propose(address, {"crm"}) == proposal


def test_doctor_finds_what_is_here(project):
    require_toxiproxy()
    ran = project.chaos("doctor")
    assert ran.code == 0, ran.output
    states = {line.split()[1]: line.split()[0] for line in ran.output.splitlines()}
    assert (states["LangGraph"], states["Toxiproxy"]) == ("ok", "ok")


def test_doctor_tells_a_missing_toxiproxy_from_a_broken_one(monkeypatch, tmp_path, closed_port):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("TOXIPROXY_URL", raising=False)
    assert not shutil.which("toxiproxy-server")
    state, _, advice = doctor._toxiproxy()
    assert (state, "brew install toxiproxy" in advice) == ("missing", True)
    monkeypatch.setenv("TOXIPROXY_URL", f"http://127.0.0.1:{closed_port}")
    assert doctor._toxiproxy().state == "broken"

"""The agent starts as it does for its owner, and made-up data gets to its writes."""

import asyncio
import shlex
import shutil
import sqlite3
import textwrap
from contextlib import closing

import pytest

from graphchaos.onboarding.targets import find_targets
from graphchaos.onboarding.unscripted import files_of, problems_of
from graphchaos.onboarding.world import observed_runs
from graphchaos.onboarding.world.dotenv import files_for, stand_ins
from graphchaos.onboarding.world.rows import make_rows
from graphchaos.onboarding.world.search import work_out
from graphchaos.onboarding.world.tables import find_tables
from support import checks, require

CHAT = """
import os, sqlite3, httpx
from langgraph.graph import START, MessagesState, StateGraph
{}
graph = StateGraph(MessagesState).add_node(work).add_edge(START, "work").compile()
"""
STOCK_AGENT = """
import os, sqlite3
from langchain.agents import create_agent
{}
graph = create_agent("openai:gpt-4o-mini", [act])
"""
# The same loop with no SDK, whose import would be most of each test.
AGENT = """
import os, sqlite3, httpx
from langchain_core.messages import convert_to_openai_messages
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
{}
acts = globals().get("acts") or [act]
TOOLS = list(map(convert_to_openai_tool, acts))

def model(state):
    body = dict(model="m", tools=TOOLS, messages=convert_to_openai_messages(state["messages"]))
    reply = httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body).json()
    return dict(messages=[reply["choices"][0]["message"]])

graph = StateGraph(MessagesState).add_node(model).add_node("tools", ToolNode(acts))
graph.add_edge(START, "model").add_conditional_edges("model", tools_condition)
graph = graph.add_edge("tools", "model").compile()
"""
CREDIT = '''
def act(account_id: int) -> str:
    """Credits an account."""
    with sqlite3.connect("bank.db") as db:
        changed = db.execute("update accounts set cents = cents + 1 where id = ?", [account_id])
    return "Done." if changed.rowcount else "There is no such account."
'''
ACCOUNTS = "create table accounts (id integer primary key, cents integer not null)"
SOURCES_OF_TABLES = {
    "a file": {"db/schema.sql": ACCOUNTS},
    "another dialect": {
        "schema.sql": "create table accounts (`id` int auto_increment primary key, cents int)"
    },
    "migrations": {
        "migrations/001_up.sql": "create table accounts (id integer primary key);",
        "migrations/002_up.sql": "alter table accounts add column cents integer default 0;",
        "migrations/002_down.sql": "drop table accounts;",
    },
    "a constant": {"seed.py": f"SCHEMA = {ACCOUNTS!r}"},
    "models": {
        "models.py": """
            from sqlalchemy import Column, Integer, MetaData, Table
            metadata = MetaData()
            columns = Column("id", Integer, primary_key=True), Column("cents", Integer)
            Table("accounts", metadata, *columns)
        """
    },
    "alembic": {
        "alembic.ini": "[alembic]\nscript_location = changes",
        "changes/env.py": """
            from alembic import context
            context.configure(url="sqlite://")
            context.run_migrations()
        """,
        "changes/versions/first.py": """
            from alembic import op
            from sqlalchemy import Column, Integer
            revision, down_revision = "first", None
            def upgrade():
                columns = Column("id", Integer, primary_key=True), Column("cents", Integer)
                op.create_table("accounts", *columns)
        """,
    },
}
SOURCES_OF_TABLES["models, after a migration that needs a connection"] = {
    **SOURCES_OF_TABLES["models"],
    **SOURCES_OF_TABLES["alembic"],
    "changes/versions/second.py": """
        from alembic import op
        from sqlalchemy import text
        revision, down_revision = "second", "first"
        def upgrade():
            op.create_index("by_cents", "accounts", ["cents"])
            op.get_bind().execute(text("select 1")).scalar()
    """,
}


@pytest.fixture
def world(lab):
    def work(frame, source, name="agent.py", **limits):
        lab.write("requirements.txt", "langgraph")
        lab.write(name, frame.format(textwrap.dedent(source)))
        [target] = find_targets([str(lab.root)])
        return lab.runner.run(work_out(lab.shared, target, seed=0, confine=True, **limits))

    return work


def killed_at(lab, world, point):
    text = next(files_of(world, lab.root))[2]
    return lab.one(f"{text}faults: {{type: kill, at: '{point}'}}")


@pytest.mark.parametrize("source", SOURCES_OF_TABLES)
def test_the_projects_own_tables_get_a_row_whose_id_the_model_uses(lab, world, source):
    for name, text in SOURCES_OF_TABLES[source].items():
        lab.write(name, text)
    frame = STOCK_AGENT if source == "a file" else AGENT
    found = world(frame, "import models" * source.startswith("models") + CREDIT)
    assert found.gaps == []
    assert checks(killed_at(lab, found, "bank:effect")) == ["no_changed_effects"]
    assert not (lab.root / "bank.db").exists()


def test_of_a_real_database_only_a_key_is_read(lab, world):
    with closing(sqlite3.connect(lab.root / "bank.db")) as db, db:
        db.execute("create table accounts (id integer primary key, cents integer, owner text)")
        db.execute("insert into accounts values (42, 0, 'Grace')")
        for table in ("sessions", "api_keys"):
            db.executescript(
                f"create table {table} (id primary key); insert into {table} values (1)"
            )
    before = (lab.root / "bank.db").read_bytes()
    found = world(AGENT, CREDIT)
    assert [each["services"]["openai"].get("knows") for each in found.scenarios] == [
        {"accounts": [{"id": 42}]}
    ]
    assert (found.gaps, (lab.root / "bank.db").read_bytes()) == ([], before)


def test_rows_obey_keys_and_constraints(project):
    schema = """
        create table users (id uuid primary key, tier varchar(4) check (tier in ('gold', 'tin')));
        create table cards (owner uuid references users (id), code varchar(3) not null);
        create table notes (user_id uuid, made timestamp default now());
        create table plans (id int, name text);
        insert into plans values (3, 'basic');
    """
    project.write("schema.sql", schema)
    rows = make_rows(find_tables(project.root, "postgres", "users", []), 0)
    [user], [card], [note], [plan] = rows.by_table.values()
    assert (user["tier"], card["owner"], note) == ("gold", user["id"], {"user_id": user["id"]})
    assert (len(card["code"]), plan, len(rows.inserts)) == (3, {"id": 3, "name": "basic"}, 3)


SQL_TOOL = '''
def act(sql: str) -> str:
    """Runs SQL. To place an order, INSERT it."""
    with sqlite3.connect("shop.db") as db:
        return str(db.execute(sql).fetchall())
'''


def test_a_sql_tool_gets_real_statements(lab, world):
    lab.write("schema.sql", "create table orders (item text)")
    assert "no_duplicate_effects" in checks(killed_at(lab, world(AGENT, SQL_TOOL), "shop:effect"))


def test_a_sql_tool_with_no_database_is_no_pass(world):
    assert world(AGENT, SQL_TOOL).gaps[0].startswith("the database shop.db is missing")


@pytest.mark.parametrize("result", [{"error": "no depot"}, {"success": False, "why": "no depot"}])
def test_a_tool_that_only_returns_errors_is_no_pass(world, result):
    source = f'def act(order: str):\n    "Ships."\n    return {result}'
    [gap] = world(AGENT, source).gaps
    assert gap.startswith("the tool act only ever gave errors")


BROKEN_TOOLS = """
from langchain_core.tools import StructuredTool
def broken(order: int):
    raise TypeError(f"cannot read {order}")
def refund(order: int):
    httpx.METHOD("https://shop.localhost/refunds")
uses = dict.fromkeys(["get_order", "get_user", "get_stock"], broken) | {"refund": refund}
acts = [StructuredTool.from_function(f, name=n, description=n) for n, f in uses.items()]
"""


def test_reads_behind_broken_tools_get_no_scenario(world):
    found = world(AGENT, BROKEN_TOOLS.replace("METHOD", "get"))
    assert ["shop" in keys["services"] for keys in found.scenarios] == [False]
    assert "only ever gave errors" in found.gaps[0]
    assert found.gaps[0].endswith("the tools that only read get no trial until then")


def test_broken_tools_do_not_hide_the_effect_of_another(lab, world):
    found = world(AGENT, BROKEN_TOOLS.replace("METHOD", "post"))
    assert "no_duplicate_effects" in checks(killed_at(lab, found, "shop:effect"))
    [gap] = found.gaps
    assert gap.startswith("the tools get_order, get_user, get_stock only ever gave errors: Type")


def test_an_item_that_gets_a_new_key_without_its_optional_id_is_doubled(lab, world):
    source = '''
        import uuid
        from langgraph.config import get_store
        def act(text: str, note_id: str | None = None) -> str:
            """Saves a note."""
            get_store().put(("notes",), note_id or uuid.uuid4().hex, {"text": text})
            return "Saved."
    '''
    found = world(AGENT, source)
    text = next(files_of(found, lab.root))[2]
    judged = lab.one(f"{text}faults: {{type: kill, at: 'node:tools:end'}}", "exit")
    assert checks(judged) == ["no_duplicate_effects"]


def test_an_example_file_gives_its_harmless_values(project):
    own = project.write(".env", "ALGORITHM=mine\nTOKEN_EXPIRE_DAYS=7\nAPI_KEY=12345\nNAME=Grace")
    example = project.write(".env.example", "ALGORITHM=HS256\nAPI_KEY=abc\nPREFIX=/api/v1\nNAME=")
    assert stand_ins([own, example]) == {
        "ALGORITHM": "HS256",
        "TOKEN_EXPIRE_DAYS": "7",
        "API_KEY": "placeholder",
        "NAME": "placeholder",
        "PREFIX": "/api/v1",
    }


@pytest.mark.parametrize("is_a_repository", [True, False])
def test_an_example_file_is_looked_for_up_to_the_top_of_the_repository(project, is_a_repository):
    project.write(".env.example", "REGION=north")
    project.write(".git/HEAD" if is_a_repository else "notes.txt", "")
    (root := project.root / "backend").mkdir()
    assert stand_ins(files_for(root)) == ({"REGION": "north"} if is_a_repository else {})


def test_the_fields_of_a_settings_class_are_variables(world):
    source = """
        from pydantic import Field
        from pydantic_settings import BaseSettings
        class Settings(BaseSettings, env_prefix="shop_"):
            team: str
            api_key: str | None = None
            cache: str = Field("redis://localhost:6379", alias="cache_url")
            url_limit: int | None = None
            prompts_dir: str | None = None
            color: str = "red"
        settings = Settings()
        def work(state): pass
    """
    assert world(CHAT, source).scenarios[0]["env"] == {
        "SHOP_TEAM": "placeholder",
        "SHOP_API_KEY": "placeholder",
        "CACHE_URL": "${cache.url}",
    }


def test_a_copy_of_the_environment_asks_for_none_of_our_variables(world):
    found = world(CHAT, "passed_on = dict(os.environ)\ndef work(state): httpx.Client()")
    assert found.obstacle is None
    assert all(name.endswith("_KEY") for name in found.scenarios[0].get("env", ()))


def test_variables_for_the_parts_of_an_address_get_a_server_by_its_port(world):
    source = """
        import redis
        host, port = os.getenv("QUEUE_HOST", "queue.invalid"), os.getenv("QUEUE_PORT", "6379")
        def work(state): redis.Redis(host, int(port)).incr("runs")
    """
    found = world(CHAT, source)
    parts = {"QUEUE_HOST": "${cache.host}", "QUEUE_PORT": "${cache.port}"}
    assert (found.obstacle, found.scenarios[0]["env"]) == (None, parts)


def test_a_database_on_a_port_of_its_own_is_known_by_its_variables(lab, world):
    parts = {"HOST": "pooler.invalid", "PORT": 6543, "USER": "u", "PASSWORD": "p", "NAME": "n"}
    parts["SSLMODE"] = "require"
    lab.write(".env.example", "".join(f"DB_{name}={value}\n" for name, value in parts.items()))
    source = f"""
        import psycopg
        def work(state):
            given = [os.environ["DB_" + name] for name in {list(parts)}]
            keys = "host port user password dbname sslmode".split()
            psycopg.connect(**dict(zip(keys, given))).close()
    """
    found = world(CHAT, source)
    assert (found.obstacle, found.scenarios[0]["env"]["DB_PORT"]) == (None, "${db.port}")


@pytest.mark.parametrize(
    "names",
    [("00_clear", "01_make", "02_add"), ("V1_a", "V2_b", "V10_c"), ("reset", "make", "add")],
)
def test_sql_files_are_run_in_an_order_that_leaves_the_tables(project, names):
    scripts = "drop table if exists a", "create table a (id int)", "alter table a add b int"
    for name, script in zip(names, scripts, strict=True):
        project.write(f"sql/{name}.sql", script)
    texts = find_tables(project.root, "postgres", "a", []).texts()
    assert [text.split()[0] for text in texts] == ["DROP", "CREATE", "ALTER"]


APP = (
    CHAT
    + """
import fastapi, pydantic
app = fastapi.FastAPI()
class Order(pydantic.BaseModel, json_schema_extra=dict(examples=[dict(size="XL")])):
    size: str

@app.post("/orders")
def order(order: Order):
    if len(order.size) > 2:
        raise fastapi.HTTPException(422)
    graph.invoke(dict(messages=[]))
"""
)


def test_an_apps_own_example_is_its_request(world):
    found = world(APP, "def work(state): pass", "main.py")
    assert found.scenarios[0]["inputs"][0]["json"] == {"size": "XL"}


TRIAGE = """
import re, fastapi, pydantic
from langgraph.graph import END, START, StateGraph

class Ticket(pydantic.BaseModel):
    message: str
    order: int | None = None

def route(state):
    return "look_up" if {} else END

builder = StateGraph(dict).add_node("look_up", lambda state: state)
graph, app = builder.add_conditional_edges(START, route).compile(), fastapi.FastAPI()

@app.post("/triage")
def triage(ticket: Ticket):
    graph.invoke(dict(ticket))
"""


@pytest.mark.parametrize("test", ["state['order']", "re.search('ORD[0-9]{4}', state['message'])"])
def test_a_request_gets_the_optional_field_or_the_pattern_that_leads_on(world, test):
    assert world(TRIAGE, test, "main.py").gaps == []


@pytest.mark.warm
def test_an_agent_is_started_from_the_folder_that_its_relative_paths_need(project):
    project.write("requirements.txt", "langgraph")
    project.write("bot/prompts/system.txt", "Be brief.")
    source = "PROMPT = open('prompts/system.txt').read()\ndef work(state): ..."
    project.write("bot/graphs/chat.py", CHAT.format(source))
    ran = project.chaos("run", "--durability=sync")
    assert ran.code == 0, ran.output


def test_a_start_that_waits_for_a_program_with_no_way_out_is_given_up(world):
    require(shutil.which("curl"), "curl")
    source = """
        import subprocess
        subprocess.run("curl -s https://downloads.invalid/tool || sleep 600", shell=True)
        def work(state): ...
    """
    assert "downloads" in world(CHAT, source).scenarios[0]["services"]


def test_an_address_gets_its_server_however_it_is_read(lab, world):
    lab.write(".env.example", "QUEUE=redis://localhost:6379")
    source = """
        import redis
        def work(state): redis.from_url(dict(os.environ.items())["QUEUE"]).incr("runs")
    """
    found = world(CHAT, source)
    assert (found.obstacle, found.scenarios[0]["env"]) == (None, {"QUEUE": "${cache.url}"})


def test_a_package_needs_no_init_file_and_a_folder_variable_leads_to_the_root(lab, world):
    lab.write("src/words.py", "HELLO = 'hi'")
    source = """
        from .words import HELLO
        os.chdir(os.getenv("WORKDIR"))
        work = lambda state: None
        work.__name__ = "work"
    """
    found = world(CHAT, source, "src/flow.py")
    assert (found.obstacle, found.scenarios[0]["env"]) == (None, {"WORKDIR": "."})


def test_a_credentials_file_is_made_up_in_the_copy_alone(lab, world):
    source = """
        from google.oauth2.credentials import Credentials
        FILE = "token.json"
        credentials = Credentials.from_authorized_user_file(FILE)
        def work(state):
            assert credentials.valid
    """
    assert world(CHAT, source).obstacle is None
    assert not (lab.root / "token.json").exists()


def test_the_catalogue_knows_which_posts_only_read(world):
    source = """
        def work(state):
            for method in ("users.list", "chat.postMessage"):
                assert httpx.post(f"https://slack.com/api/{method}").json()["ok"] is True
    """
    found = world(CHAT, source)
    routes = found.scenarios[0]["services"]["slack"]["routes"]
    assert ([route.get("effect") for route in routes], found.guesses) == ([None, True], [])


def test_two_lists_do_not_share_their_ids(world):
    source = """
        def work(state):
            get = lambda path: {e["id"] for e in httpx.get(f"https://mail.localhost/{path}").json()}
            for id in get("inbox") - get("answered"):
                httpx.post("https://mail.localhost/send", json={"id": id})
    """
    assert world(CHAT, source).gaps == []


def test_past_its_deadline_it_tries_nothing_new(world):
    source = """
        def work(state):
            if httpx.get("https://shop.localhost/order").json()["state"] == "late":
                httpx.post("https://shop.localhost/refunds")
    """
    assert world(CHAT, source).gaps == []
    assert "httpx.post" in world(CHAT, source, deadline=0).gaps[0]


def test_the_budget_ends_a_first_run_that_does_not(project):
    project.write("requirements.txt", "langgraph")
    project.write("agent.py", CHAT.format("def work(state):\n    while True: ..."))
    ran = project.chaos("explore", "--budget=3s")
    assert (ran.code, "because the budget ran out after 1 run" in ran.output) == (3, True)
    assert (ran.folder / "scenarios/agent.yaml").is_file()


def test_a_long_working_out_says_how_far_it_has_come(world, monkeypatch):
    monkeypatch.setattr("graphchaos.onboarding.world.progress.QUIET_S", 0)
    source = """
        def work(state):
            reply = httpx.get("https://shop.localhost/flags").json()
            [name for name in "abcdefghijkl" if reply[name] == "on"]
    """
    said = []
    world(CHAT, source, say=said.append)
    assert said[0] == "agent: 10 runs so far, which reached 1 of 1 node"


def test_an_interrupted_search_gives_its_draft(lab):
    file = lab.write("agent.py", CHAT.format("def work(state): ..."))

    async def interrupted():
        asyncio.current_task().cancel()
        return await work_out(lab.shared, find_targets([str(file)])[0], seed=0, confine=True)

    found = lab.runner.run(interrupted())
    assert (found.obstacle, "input" in found.scenarios[0]) == ("it was interrupted", True)


@pytest.mark.warm
def test_a_graph_that_does_not_start_leaves_a_draft_and_stops_no_other(project):
    project.write("bad.py", CHAT.format("import no_such_library"))
    project.write("good.py", CHAT.format("def work(state): ..."))
    ran = project.chaos("run", "--durability=sync")
    assert (ran.code, [trial["scenario"] for trial in ran.results["trials"]]) == (3, ["good"])
    assert "No module named 'no_such_library' at bad.py:3" in ran.output
    assert "Traceback" not in ran.output
    alone = project.chaos("run", "bad.py")
    assert (alone.code, (alone.folder / "scenarios/bad.yaml").exists()) == (2, True)


def test_a_guess_that_hangs_is_given_up_without_waiting_for_the_timeout(project):
    project.write(
        "agent.py",
        """
        import threading
        from typing import Literal, TypedDict
        from langgraph.graph import START, StateGraph

        class State(TypedDict):
            mode: Literal["go", "wait"]

        def work(state):
            if state["mode"] == "wait":
                threading.Event().wait()

        graph = StateGraph(State).add_node(work).add_edge(START, "work")
        """,
    )
    ran = project.chaos("run")
    assert "worked out 1 scenario" in ran.output and ran.results["trials"][0]["verdict"] == "pass"


TWO_WAYS = """
import shop_client
def work(state):
    reply = httpx.get("https://shop.localhost/order").json()
    shop_client.describe(reply)
    if reply["state"] == "late":
        shop_client.refund()
"""
CLIENT = """
import httpx
describe = lambda reply: [word for word in "abcdefgh" if reply["title"] == word]
refund = lambda: httpx.post("https://shop.localhost/refunds")
"""


def test_the_values_that_only_a_library_compares_are_not_tried_when_all_is_reached(lab, world):
    lab.write("site-packages/shop_client.py", CLIENT)
    lab.write("chaos.yaml", f"env: {{PYTHONPATH: {lab.root / 'site-packages'}}}")
    found = world(CHAT, TWO_WAYS)
    assert found.guesses == ["POST /refunds on shop may be an effect"]
    assert found.runs < 12


def test_a_tool_that_no_model_is_offered_is_no_reason_to_vary_a_reply(lab, world):
    lab.write("site-packages/shop_client.py", CLIENT)
    lab.write("chaos.yaml", f"env: {{PYTHONPATH: {lab.root / 'site-packages'}}}")
    unused = """
from langgraph.prebuilt import ToolNode
builder = StateGraph(MessagesState).add_node(work).add_node("tools", ToolNode([restock]))
graph = builder.add_edge(START, "work").compile()
"""
    found = world(CHAT.rpartition("graph = ")[0] + unused, f"{TWO_WAYS}def restock(): 'Restocks.'")
    assert not found.reached_every_node and found.runs < 12


def test_values_that_lead_nowhere_are_given_up_and_the_effect_is_a_gap(world):
    source = """
        def work(state):
            reply = httpx.get("https://shop.localhost/order").json()
            matches = [reply[f"part{n}"] == word for n in range(8) for word in "abcdefgh"]
            if all(matches):
                httpx.post("https://shop.localhost/refunds")
    """
    found = world(CHAT, source)
    assert 40 < found.runs < 60 and "httpx.post" in found.gaps[0]


def test_a_part_of_a_reply_that_is_assigned_to_is_a_mapping(world):
    source = """
        def work(state):
            httpx.get("https://shop.localhost/order").json()["customer"]["seen"] = True
    """
    assert world(CHAT, source).obstacle is None


def test_no_value_is_given_up_while_nothing_seems_to_be_missing(lab, world):
    lab.write("site-packages/shop_client.py", CLIENT)
    lab.write("chaos.yaml", f"env: {{PYTHONPATH: {lab.root / 'site-packages'}}}")
    source = """
        import shop_client
        def work(state):
            reply = httpx.get("https://shop.localhost/order").json()
            matches = [reply[f"part{n}"] == word for n in range(6) for word in "abcdefgh"]
            matches[-1] and shop_client.refund()
    """
    assert world(CHAT, source).guesses == ["POST /refunds on shop may be an effect"]


@pytest.mark.warm
@pytest.mark.parametrize("field", ["order", "password"])
def test_the_replay_of_a_worked_out_failure_runs_as_it_is_printed(project, field):
    source = f"""
        def work(state):
            key = {{"Authorization": os.environ["DESK_API_KEY"]}}
            httpx.post("https://desk.invalid/tickets", json=state["{field}"], headers=key)
    """
    project.write(
        "agent.py", CHAT.format(textwrap.dedent(source)).replace("h(MessagesState", "h(dict")
    )
    found = project.chaos("explore", "--only=kill", "--durability=sync")
    [brief] = found.results["briefs"]
    replayed = project.chaos(*shlex.split(brief["replay"])[1:])
    assert [each["title"] for each in replayed.results["briefs"]] == [brief["title"]]
    [file] = found.folder.glob("failures/*.yaml")
    assert ("extends:" in file.read_text()) == (field == "password")


def test_a_service_that_is_called_only_after_a_failure_is_a_standby(lab, world):
    source = """
        def work(state):
            if httpx.get("https://first.invalid/price").is_error:
                httpx.post("https://pager.invalid/send", json={}).json()["alert"]["id"]
    """
    found = world(CHAT, source)
    [services] = (each["services"] for each in found.scenarios)
    assert [name for name in services if services[name].get("standby")] == ["pager"]
    text = next(files_of(found, lab.root))[2]
    failed = lab.one(f"{text}faults: {{type: status, service: first, code: 503}}").trial
    assert (failed.verdict, failed.requests["pager"]) == ("pass", 1)


@pytest.mark.warm
@pytest.mark.parametrize(("standby", "code"), [(True, 0), (False, 3)])
def test_a_run_need_not_call_a_standby(project, standby, code):
    project.write("agent.py", CHAT.format("def work(state): pass"))
    services = f"services: {{mail: {{standby: {standby}}}}}"
    project.write("s.yaml", f"graph: agent.py:graph\ninput: {{messages: []}}\n{services}")
    ran = project.chaos("run", "s.yaml", "--durability=sync")
    assert (ran.code, "no trial called mail" in ran.output) == (code, not standby)


def test_a_guess_that_keeps_the_agent_busy_is_given_up(world, monkeypatch):
    monkeypatch.setattr(observed_runs, "_LEAST_PATIENCE_S", 0)
    source = """
        import time
        def work(state):
            if httpx.get("https://desk.invalid/mode").json()["mode"] == "spin":
                until = time.monotonic() + 50
                while time.monotonic() < until:
                    pass
                httpx.post("https://desk.invalid/tickets")
    """
    [gap] = world(CHAT, source).gaps
    assert gap.startswith("no run got to httpx.post()")


def test_a_connection_string_that_the_example_leaves_empty_gets_a_server(lab, world):
    lab.write(".env.example", "REDIS_CONNECTION_STRING=\nREDIS_MAX_CONNECTIONS=")
    source = """
        import redis
        address, most = os.getenv("REDIS_CONNECTION_STRING"), os.getenv("REDIS_MAX_CONNECTIONS")
        def work(state): redis.from_url(address, max_connections=int(most or 5)).incr("runs")
    """
    found = world(CHAT, source)
    wanted = {"REDIS_CONNECTION_STRING": "${cache.url}", "REDIS_MAX_CONNECTIONS": ""}
    assert (found.obstacle, found.scenarios[0]["env"]) == (None, wanted)


def test_a_file_that_cannot_be_made_up_is_missing(world):
    source = """
        def suffixes():
            for host in ("lists", "mirror"):
                if (reply := httpx.get(f"https://{host}.localhost/suffixes.dat")).is_success:
                    return reply.text.splitlines()
            return ["com"]
        def work(state):
            assert "com" in suffixes()
    """
    found = world(CHAT, source)
    routes = [each["routes"] for each in found.scenarios[0]["services"].values()]
    assert (found.obstacle, [route["status"] for [route] in routes]) == (None, [404, 404])


def test_the_largest_tables_lose_their_rows_until_a_scenario_can_hold_the_rest(project):
    schema = "create table shops (id int primary key, name text); create table sales (note text);"
    sales = ", ".join(["('sold; at once')"] * 40_000)
    project.write("db/1_schema.sql", schema)
    project.write(
        "db/2_rows.sql", f"insert into sales values {sales};\ninsert into shops values (3, 'a');"
    )
    project.write("db/3_anew.sql", "drop table sales; create table sales (note text);")
    tables = find_tables(project.root, "sqlite", "sales", [])
    assert [each for each in tables.texts() if "INSERT" in each] == [
        "INSERT INTO shops VALUES (3, 'a')"
    ]
    assert len(make_rows(tables, 0).inserts) == 1


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("from words import BYE", "so mend the import."),
        ("from json import BYE", "python: .venv"),
        ("def work(state): import not_there", "python: .venv"),
    ],
)
@pytest.mark.warm
def test_a_failed_import_gets_the_advice_that_fits_it(project, source, advice):
    project.write("words.py", "HELLO = 'hi'")
    project.write("agent.py", CHAT.format(source))
    assert advice in project.chaos("explore").output


def test_an_extension_that_postgres_lacks_is_no_matter_of_values(lab, world):
    source = """
        import psycopg
        def work(state):
            psycopg.connect(os.environ["DATABASE_URL"]).execute("create extension not_there")
    """
    [problem] = problems_of(world(CHAT, source), lab.root)
    assert problem.endswith("Install that extension for this machine's Postgres.")


def test_an_example_may_have_another_name_and_its_blanks_are_filled(project):
    project.write("env.example", "REGION=north\nCLIENT_ID=your_client_id")
    assert stand_ins(files_for(project.root)) == {"REGION": "north", "CLIENT_ID": "placeholder"}


def test_a_table_that_is_never_exported_is_no_pass(world):
    source = """
        def work(state, table=None):
            if table:
                print(table.to_csv())
                table.to_csv("slots.csv")
    """
    [gap] = world(CHAT, source).gaps
    assert gap.startswith("no run got to table.to_csv() at agent.py:7")

"""Finding an app's own entry, and working out its requests."""

import json
import shutil
import textwrap

import pytest

from graphchaos.onboarding.targets import find_targets
from graphchaos.onboarding.world.search import work_out
from support import REPO

GRAPH = """
from langgraph.graph import START, StateGraph
builder = StateGraph(dict).add_node("work", lambda state: state).add_edge(START, "work")
graph = builder.compile()
"""
LOGIN = """
from fastapi import Depends, FastAPI, HTTPException
from fastapi.security import HTTPBearer
from pydantic import BaseModel
app = FastAPI()
users = {}
class User(BaseModel):
    email: str
    password: str
@app.post("/chat")
def chat(token=Depends(HTTPBearer())):
    if token.credentials not in [f"t-{email}" for email in users]:
        raise HTTPException(401)
    return graph.invoke({})
"""


@pytest.fixture
def world(lab):
    def work(source):
        lab.write("main.py", GRAPH + textwrap.dedent(source))
        [target] = find_targets([str(lab.root)])
        return lab.runner.run(work_out(lab.shared, target, seed=0, confine=True))

    return work


def test_a_manifest_comes_before_an_app_and_that_before_a_script_or_a_graph(project):
    def found():
        [target] = find_targets([str(project.root)])
        return target.entry, target.where.name

    project.write("flow.py", GRAPH)
    assert found() == (None, "flow.py")
    project.write("job.py", "from flow import graph\ngraph.invoke({})")
    assert found() == ("script", "job.py")
    project.write("web.py", "import flow, fastapi\napp = fastapi.FastAPI()")
    assert found() == ("app", "web.py")
    project.write("langgraph.json", json.dumps({"graphs": {"flow": "./flow.py:graph"}}))
    assert found() == (None, "langgraph.json")


@pytest.mark.parametrize(("made", "name"), [("desk = Desk()", "desk.graph"), ("", "Desk().graph")])
def test_a_graph_in_a_class_is_found(lab, made, name):
    source = f"""
        from langgraph.graph import START, MessagesState, StateGraph
        class Desk:
            def __init__(self):
                builder = StateGraph(MessagesState).add_node("work", lambda _: None)
                self.graph = builder.add_edge(START, "work").compile()
        {made}
    """
    lab.write("desk.py", source)
    [target] = find_targets([str(lab.root)])
    assert target.attribute == name
    assert not lab.runner.run(work_out(lab.shared, target, seed=0, confine=True)).obstacle


def test_a_raw_body_grows_until_it_passes_each_clause_of_a_condition(world):
    found = world("""
        from starlette.applications import Starlette
        from starlette.responses import Response
        from starlette.routing import Route
        async def events(request):
            event = (await request.json())["event"]
            if not event.get("bot") and event["kind"] == "mention":
                graph.invoke({})
            return Response()
        app = Starlette(routes=[Route("/events", events, methods=["POST"])])
    """)
    [[request]] = [keys["inputs"] for keys in found.scenarios]
    assert request["json"] == {"event": {"bot": "", "kind": "mention"}}


def test_a_login_goes_through_the_apps_own_routes(world):
    routes = """
        @app.post("/token")
        def token(user: User):
            if users.get(user.email) != user.password:
                raise HTTPException(401)
            return {"access_token": f"t-{user.email}"}
        @app.post("/register")
        def register(user: User):
            users[user.email] = user.password
    """
    [keys] = world(LOGIN + textwrap.dedent(routes)).scenarios
    sent = [(each["path"], each.get("setup", False)) for each in keys["inputs"]]
    assert sent == [("/register", True), ("/token", True), ("/chat", False)]
    assert keys["inputs"][-1]["headers"] == {"Authorization": "Bearer ${reply.access_token}"}


def test_a_login_that_we_cannot_make_is_asked_for(world):
    assert "In chaos.yaml" in world(LOGIN).obstacle


def test_a_script_is_given_the_arguments_that_its_parser_needs(world):
    found = world("""
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--mode", required=True, choices=["dry", "live"])
        graph.invoke(vars(parser.parse_args()))
    """)
    assert found.scenarios[0]["input"] == {"args": ["--mode", "dry"]}


@pytest.mark.warm
def test_the_example_forgets_its_claims_and_its_twin_does_not(project):
    shutil.copytree(REPO / "examples/claims", project.root, dirs_exist_ok=True)
    ran = project.chaos("explore", "--only=kill")
    assert ran.code == 1, ran.output
    assert "InMemorySaver lost the thread" in ran.output
    assert "through POST /webhook, POST /claims/{claim_id}/decision" in ran.output
    [replay] = (ran.folder / "failures").iterdir()
    assert project.chaos("run", replay).code == 1
    mended = project.chaos("explore", "fixed.py:app", "--only=redeliver,kill")
    assert mended.code == 0, mended.output


DESK = """
import asyncio, httpx
from typing import TypedDict
from fastapi import FastAPI
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END
from pydantic import BaseModel

class Case(TypedDict, total=False):
    advice: str
    cleared: bool

def study(state):
    return {"advice": ChatOpenAI().invoke("Study it. End with <<pay>> if money is owed.").text}

def pay(state):
    httpx.post("https://bank.localhost/payouts", json={})

desk = StateGraph(Case).add_node(study).add_node("wait", lambda _: None).add_node(pay)
desk.add_edge(START, "study")
def after_study(state):
    return "wait" if "<<pay>>" in state["advice"] else END
desk.add_conditional_edges("study", after_study)
desk.add_conditional_edges("wait", lambda state: "pay" if state.get("cleared") else END)
desk = desk.compile(InMemorySaver(), interrupt_before=["wait"])
THREAD = {"configurable": {"thread_id": "1"}}

class Edit(BaseModel):
    step: str
    values: dict

app = FastAPI()

@app.post("/open")
def open_case():
    desk.invoke({"advice": ""}, THREAD)

@app.post("/edit")
def edit(body: Edit):
    desk.update_state(THREAD, body.values, as_node=body.step)
    desk.invoke(None, THREAD)
"""


def test_a_models_tag_and_an_update_of_the_waiting_thread_lead_to_the_effect(world):
    found = world(DESK)
    [paying] = [each for each in found.scenarios if "bank" in each["services"]]
    assert paying["services"]["openai"]["says"] == ["<<pay>>"]
    assert paying["inputs"][-1]["json"] == {"step": "wait", "values": {"cleared": True}}


ACCEPTS = """
import httpx
from fastapi import BackgroundTasks, FastAPI
app = FastAPI()

def work():
    graph.invoke({})
    for path in ("refunds", "tickets"):
        try:
            httpx.post(f"https://shop.localhost/{path}", json={}).raise_for_status()
        except httpx.HTTPError:
            return

@app.post("/jobs")
def accept(later: BackgroundTasks):
    later.add_task(work)
"""


@pytest.mark.warm
def test_accepted_work_that_is_lost_is_one_finding_whatever_stopped_it(project):
    project.write("main.py", GRAPH + ACCEPTS)
    ran = project.chaos("explore", "--only=kill,status,hang")
    [lost] = [each for each in ran.results["briefs"] if each["check"] == "no_lost_effects"]
    failing = [trial for trial in ran.faulted if trial["id"] in lost["trials"]]
    assert {trial["faults"][0]["type"] for trial in failing} == {"kill", "status", "hang"}


def test_an_app_that_imports_its_graph_by_name_is_the_target(project):
    project.write("flow.py", "from langgraph.graph import StateGraph\ngraph = StateGraph(dict)")
    source = """
        import importlib, fastapi
        app = fastapi.FastAPI()

        @app.post("/run")
        def run():
            return importlib.import_module("flow").graph.compile().invoke({})
    """
    project.write("main.py", source)
    assert [target.entry for target in find_targets([str(project.root)])] == ["app"]


def test_of_routes_that_all_fail_the_one_that_got_furthest_is_reported(world):
    found = world("""
        from fastapi import FastAPI
        app = FastAPI()
        @app.post("/audit")
        def audit():
            graph.invoke(no_such_name)
        @app.post("/chat")
        def chat():
            order = {}
            order["id"] = 1
            graph.invoke(order.no_such_field)
    """)
    assert found.obstacle.startswith("POST /chat")


def test_an_optional_field_is_tried_with_each_value_and_without(world):
    found = world("""
        from fastapi import FastAPI
        from pydantic import BaseModel
        app = FastAPI()
        class Ticket(BaseModel):
            text: str
            plan: str | None = None
        desk = StateGraph(dict)
        for name in ("ask", "wait", "hurry"):
            desk.add_node(name, lambda state: state)
        def route(state):
            return "ask" if not state["plan"] else "hurry" if state["plan"] == "gold" else "wait"
        desk = desk.add_conditional_edges(START, route).compile()
        @app.post("/tickets")
        def take(ticket: Ticket):
            desk.invoke({"plan": ticket.plan})
    """)
    plans = [keys["inputs"][0]["json"].get("plan") for keys in found.scenarios]
    assert found.reached_every_node and {None, "gold"} < set(plans)


KEEPS_A_FOLDER = """
import pathlib
from fastapi import FastAPI
(pathlib.Path(__file__).resolve().parent.parent / "logs").mkdir(exist_ok=True)
app = FastAPI()
@app.post("/chat")
def chat():
    graph.invoke({})
"""


@pytest.mark.parametrize("is_in_the_repository", [True, False])
def test_a_folder_beside_the_root_gets_a_copy_or_its_refusal_is_told(lab, is_in_the_repository):
    lab.write(".git/HEAD" if is_in_the_repository else "backend/.git/HEAD", "")
    lab.write("backend/requirements.txt", "")
    lab.write("backend/main.py", GRAPH + KEEPS_A_FOLDER)
    [target] = find_targets([str(lab.root / "backend")])
    found = lab.runner.run(work_out(lab.shared, target, seed=0, confine=True))
    if is_in_the_repository:
        assert (found.obstacle, found.scenarios[0]["services"]["logs"]["path"]) == (None, "../logs")
    else:
        assert "logs" in found.obstacle and "was refused" in found.obstacle
    assert not (lab.root / "logs").exists()


def test_a_graphs_route_that_hangs_is_what_is_reported(lab, world):
    lab.write("chaos.yaml", "timeout: 20s")
    found = world("""
        import asyncio
        from fastapi import FastAPI, HTTPException
        app = FastAPI()
        @app.post("/chat")
        async def chat():
            await asyncio.sleep(3600)
            graph.invoke({})
        @app.post("/logout")
        def logout():
            raise HTTPException(401)
    """)
    assert found.obstacle == "POST /chat was never answered"


def test_an_optional_id_is_also_taken_from_the_route_that_makes_it(world):
    found = world("""
        import sqlite3, uuid
        from fastapi import FastAPI
        from pydantic import BaseModel
        app = FastAPI()
        def run(sql, *values):
            with sqlite3.connect("desk.db") as db:
                db.execute("create table if not exists sessions (id primary key)")
                db.execute("create table if not exists notes (session)")
                db.execute(sql, values)
        class Message(BaseModel):
            text: str
            session_id: str | None = None
        @app.post("/sessions")
        def begin():
            run("insert into sessions values (?)", id := uuid.uuid4().hex)
            return {"id": id}
        @app.post("/chat")
        def chat(message: Message):
            graph.invoke({})
            run("insert into notes select id from sessions where id = ?", message.session_id)
    """)
    [keys] = found.scenarios
    assert [each["path"] for each in keys["inputs"]] == ["/sessions", "/chat"]
    assert keys["inputs"][1]["json"]["session_id"] == "${reply.id}"

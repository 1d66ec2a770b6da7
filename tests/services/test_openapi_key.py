"""`openapi: FILE`, from the scenario file to a trial."""

import json
import pickle
import shutil

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.formats import limits
from graphchaos.scenario import load_scenario
from graphchaos.scenario.load import load_services
from graphchaos_fakes import Request
from support import REPO, checks, states

SCENARIO = "graph: agent.py:graph\nservices:\n  shop:\n    kind: http\n    openapi: {file}\n"
SHOP = SCENARIO.format(file="shop.yaml")
HOSTS = ["eu.pets.example", "us.pets.example", "shop.example:8080"]
BROKEN = {
    "openapi": "3.1.0",
    "servers": [{"url": "/v1"}, {"url": "/v2"}],
    "paths": {"/a": {"get": {"responses": {"200": {"$ref": "#/nowhere"}}}}},
}


@pytest.fixture
def shop(project):
    shutil.copy(REPO / "tests" / "fakes" / "pet_shop.yaml", project.root / "shop.yaml")
    project.write("agent.py", "")
    return lambda more="": project.write("s.yaml", SHOP + more)


def get(service, path):
    return json.loads(service.fake(0).handle(Request("GET", path)).body)


@pytest.mark.parametrize(
    ("looks", "failed", "pets"), [(True, [], 1), (False, ["no_duplicate_effects"], 2)]
)
def test_a_described_resource_outlives_a_kill(lab, shop, one_node, looks, failed, pets):
    one_node(f"""
        import httpx
        def work(state):
            url = "https://eu.pets.example/v1/pets"
            if not ({looks} and httpx.get(url, params={{"name": "Rex"}}).json()["pets"]):
                httpx.post(url, json={{"name": "Rex"}}).raise_for_status()
            return {{"out": [pet["name"] for pet in httpx.get(url).json()["pets"]]}}
    """)
    judged = lab.one(SHOP + 'faults: {type: kill, at: "shop:effect"}')
    assert (checks(judged), judged.trial.reasons) == (failed, [])
    assert judged.trial.effects == {"shop": pets}
    assert states(judged)[-1]["out"] == ["Rex"] * pets


@pytest.mark.parametrize("load", [load_scenario, load_services])
def test_own_routes_and_hosts_go_before_the_files(shop, load):
    described = load(shop()).services["shop"]
    assert described.host_names == HOSTS
    assert get(described, "/v1/pets/stats") == {"since": "2025-01-31"}

    own = "    hosts: own.example\n    routes: {path: /v1/pets/stats, json: 7}"
    service = load(shop(own)).services["shop"]
    assert service.host_names == ["own.example"]
    assert (get(service, "/v1/pets/stats"), get(service, "/v1/breeds")["data"]) == (7, ["pug"])


def test_a_local_server_stands_for_one_port_only(project, shop):
    servers = [{"url": "http://localhost/v1"}, {"url": "https://127.0.0.1"}]
    paths = {"/a": {"get": {"responses": {"200": {}}}}}
    project.write("shop.yaml", json.dumps({"openapi": "3.1.0", "servers": servers, "paths": paths}))
    assert load_scenario(shop()).services["shop"].host_names == ["localhost:80", "127.0.0.1:443"]


def test_it_is_converted_once_and_saved_as_its_path(project, shop):
    file = project.root / "shop.yaml"
    scenario = load_scenario(shop())
    written = scenario.as_written()["services"]
    assert written == {"shop": {"kind": "http", "openapi": str(file)}}
    saved = {"graph": "../agent.py:graph", "services": written}
    others = [load_scenario(project.write("failures/saved.yaml", json.dumps(saved)))]
    file.unlink()
    others += [scenario.model_copy(deep=True), pickle.loads(pickle.dumps(scenario))]

    first = scenario.services["shop"].fake(0).setup.routes[0]
    for other in others:
        assert other.services["shop"].fake(0).setup.routes[0] is first
        assert other.services["shop"].host_names == HOSTS


def test_an_edited_file_is_read_again(project, shop):
    load_scenario(shop())
    project.write("shop.yaml", (project.root / "shop.yaml").read_text().replace("pug", "collie"))
    assert get(load_scenario(shop()).services["shop"], "/v1/breeds")["data"] == ["collie"]


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("a.json", json.dumps(BROKEN, indent="\t"), 16, "names nothing"),
        ("a.yaml", json.dumps(BROKEN, indent=2), 16, "names nothing"),
        ("a.json", '{"openapi": "3.0.0",\n"servers": [{"url": "/"},\n{}]}', 3, "needs a `url`"),
        ("a.yaml", "openapi: 3.0.0\nservers:\n- url: /\n- {}", 4, "needs a `url`"),
        ("a.yaml", "openapi: 3.0.0\npaths:\n /a:\n  get:\n   responses:\n    200: 5", 6, "mapping"),
        ("a.yaml", "info: {}\nswagger: '2.0'", 2, "Swagger 2"),
        ("a.json", '{\n"openapi": }', 2, "not valid JSON"),
        ("a.yaml", "openapi: 3.0.0\n\tpaths: {}", 2, "not valid YAML"),
        ("a.json", '{\n"a": "caf\xe9"}', 2, "UTF-8"),
        ("a.yaml", "a: b\nc: caf\xe9 au lait", 2, "UTF-8"),
        ("a.json", "[" * 100_000, 1, "nested"),
        ("a.json", "7", 1, "is a mapping"),
        ("a.yaml", "", 1, "is a mapping"),
        ("a.yaml", "#" * 200_001, 1, "larger than"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_named_with_its_line(project, monkeypatch, name, content, line, cause):
    monkeypatch.setattr(limits, "OPENAPI_BYTES", 200_000)
    (project.root / name).write_bytes(content.encode("latin-1"))
    with pytest.raises(UsageError) as refusal:
        load_services(project.write("s.yaml", SCENARIO.format(file=name)))
    assert f"s.yaml:5: services.shop.openapi: {project.root / name}:{line}: " in str(refusal.value)
    assert cause in str(refusal.value)


def test_a_missing_file_is_exit_2(project, shop):
    shop()
    ran = project.chaos("validate", project.write("s.yaml", SCENARIO.format(file="shops.yaml")))
    assert ran.code == 2
    assert "shops.yaml does not exist. Did you mean 'shop.yaml'?" in ran.output

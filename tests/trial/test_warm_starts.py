"""An import is done once for each template, unless a fork of it would not be as good as new."""

import json
import shutil

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.history.events import ProcessEnded
from support import checks, one_node, require, states

KILL = '{type: kill, at: "node:work:end", nth: %d}'
ONE_KILL = f"faults: [{KILL % 1}]\n"


def printed(judged):
    return [end.output.split() for end in judged.history.of(ProcessEnded)]


def test_trials_share_an_import_and_the_processes_of_one_do_not(lab):
    top = """
        import random, uuid
        ID, CACHE, URL = uuid.uuid4(), [], os.environ["PAYMENTS_URL"]
        OWN = random.Random()
        os.environ.pop("GONE")
        print(ID)
    """
    body = """
        import httpx
        httpx.get(URL + "/v1/charges").raise_for_status()
        CACHE.append(1)
        print(len(CACHE), "GONE" in os.environ, random.random(), OWN.random())
    """
    kills = ", ".join(KILL % nth for nth in range(1, 5))
    scenario = (
        one_node(lab, body, top=top) + f"services: payments\nenv: {{GONE: x}}\nfaults: [{kills}]"
    )
    first, second = printed(lab.one(scenario)), printed(lab.one(scenario))
    assert len({process[0] for process in first}) == 5
    assert [process[0] for process in first[:4]] == [process[0] for process in second[:4]]
    assert {(*process[1:3],) for process in first + second} == {("1", "False")}
    assert len({number for process in first + second for number in process[3:]}) == 20
    assert lab.warnings == []


def test_the_graphs_of_one_file_share_its_import_and_each_is_itself(lab):
    source = """
        import uuid
        from langgraph.graph import START, StateGraph
        ID = str(uuid.uuid4())

        def saying(word):
            graph = StateGraph(dict).add_node("work", lambda _: {"out": [word, ID]})
            return graph.add_edge(START, "work")

        def made():
            return saying("made")

        def unshared():
            global FILE
            FILE = open(__file__)
            return saying("unshared")

        plain, compiled = saying("plain"), saying("compiled").compile()
    """
    lab.write("many.py", source)
    names = ["made", "plain", "unshared", "compiled", "made"]
    said = [states(lab.one(f"graph: many.py:{name}"))[0]["out"] for name in names]
    assert said == [[name, said[0][1]] for name in names]
    with pytest.raises(UsageError, match="has no 'plane'"):
        lab.one("graph: many.py:plane")


def test_a_seed_set_at_import_holds_in_every_process(lab):
    top = "import random\nrandom.seed(7)"
    scenario = one_node(lab, "print(random.random())", top=top) + ONE_KILL
    assert printed(lab.one(scenario)) == printed(lab.one(scenario))
    assert lab.warnings == []


@pytest.mark.parametrize(
    "top, more, why",
    [
        (
            "threading.Thread(target=threading.Event().wait, daemon=True).start()",
            "",
            "leaves the thread",
        ),
        ("LOG = open(__file__)", "", "leaves agent_1.py open"),
        (
            "import httpx; httpx.get(os.environ['MAIL_URL'])",
            "services: mail",
            "makes a connection at agent_1.py:4",
        ),
        ("OUT = os.environ['OUT']", "env: {OUT: '${tmp}'}", "reads this trial's own OUT"),
        (
            "os.path.exists('out/a')",
            "services: {out: {kind: files, path: out}}",
            "uses this trial's own out/a",
        ),
        ("BEGAN = time.monotonic()\ndef age(): return BEGAN", "", "keeps the time in BEGAN"),
        ("PID = os.getpid()", "", "keeps its process id in PID"),
    ],
)
def test_an_import_that_cannot_be_shared_says_why(lab, top, more, why):
    top += "\nimport uuid\nID = str(uuid.uuid4())"
    scenario = one_node(lab, "return {'out': ID}", top=top) + more
    assert states(lab.one(scenario)) != states(lab.one(scenario))
    assert len(lab.warnings) == 1 and why in lab.warnings[0], lab.warnings


def test_a_restart_reads_what_the_last_process_wrote(lab):
    body = """
        if SEEN:
            os.remove("seen")
        elif os.environ["STEP"] == "write":
            open("seen", "w").close()
        print(SEEN)
    """
    scenario = one_node(lab, body, top="SEEN = os.path.exists('seen')") + "env: {STEP: write}\n"
    assert printed(lab.one(scenario + ONE_KILL)) == [["False"], ["True"]]
    assert "reads seen, which has changed" in lab.warnings[0]


def test_any_library_is_loaded_ahead_but_for_one_that_cannot_be(lab):
    made = "import uuid\nID = str(uuid.uuid4())\n"
    lab.write("site-packages/calm.py", made + "import numpy")
    lab.write("site-packages/busy.py", made + "FILE = open(__file__)")
    graph = one_node(lab, "return {'out': [calm.ID, busy.ID]}", top="import busy, calm")
    scenario = f"{graph}env: {{PYTHONPATH: {lab.root / 'site-packages'}}}"
    first, second = (states(lab.one(scenario))[0]["out"] for _ in range(2))
    assert first[0] == second[0] and first[1] != second[1]
    assert "importing busy leaves" in lab.warnings[-1]


@pytest.mark.parametrize("prefix, is_shared", [("BAR_", True), ("OU", False)])
def test_a_library_may_list_the_variables_if_it_keeps_none_of_a_trials_own(lab, prefix, is_shared):
    source = f"""
        import os, uuid
        ID = uuid.uuid4().hex
        OWN = {{name: value for name, value in os.environ.items() if name.startswith("{prefix}")}}
    """
    lab.write("site-packages/bars.py", source)
    body = "return {'out': [bars.ID, bars.OWN.get('OUT', os.environ['OUT']) == os.environ['OUT']]}"
    env = f"env: {{OUT: '${{tmp}}', PYTHONPATH: {lab.root / 'site-packages'}}}"
    scenario = one_node(lab, body, top="import bars") + env
    (first, is_right), (second, is_right_again) = (
        states(lab.one(scenario))[0]["out"] for _ in range(2)
    )
    assert (first == second, is_right, is_right_again) == (is_shared, True, True)
    assert any("keeps this trial's own OUT" in each for each in lab.warnings) != is_shared


def test_a_program_that_passes_the_seal_still_finds_its_service(lab):
    require(shutil.which("curl"), "curl")
    body = "subprocess.run(['curl', '-sfd', 'amount=1&currency=usd', URL], check=True)"
    top = "import subprocess\nURL = os.environ['PAYMENTS_URL'] + '/v1/charges'"
    judged = lab.one(one_node(lab, body, top=top) + "services: payments")
    assert (checks(judged), judged.trial.effects) == ([], {"payments": 1})


def test_a_start_has_the_time_that_the_scenario_gives_it(lab):
    graph = one_node(lab, "pass", top="print('stuck here')\nthreading.Event().wait()")
    with pytest.raises(UsageError, match=r"stuck here\s+it was not ready after 2 s"):
        lab.one(graph + "start_timeout: 2s")


def worked_out_and_run(project, top):
    """Returns what the library was, in each first process of the run."""
    library = "import os, uuid\nID, MODE = uuid.uuid4().hex, os.environ.get('MODE')"
    for number in range(30):  # Fewer would not be worth a template of their own.
        project.write(f"site-packages/parts/part{number}.py", "")
        library += f"\nimport parts.part{number}"
    project.write("site-packages/parts/__init__.py", library)
    project.write("chaos.yaml", f"env: {{PYTHONPATH: {project.root / 'site-packages'}}}")
    one_node(project, "print(parts.ID, parts.MODE)", top=f"{top}\nimport parts")
    ran = project.chaos("explore", "--only=kill")
    assert ran.code == 0, ran.output
    files = (ran.folder / "histories").iterdir()
    ends = (json.loads(line) for file in files for line in file.read_text().splitlines())
    return {tuple(end["output"].split()) for end in ends if end.get("output")}


def test_a_search_takes_over_the_libraries_that_the_working_out_loaded(project):
    """One import for a trial's first process, and another for its second."""
    assert len(worked_out_and_run(project, "")) == 2


def test_it_gives_them_up_if_the_agent_sets_what_they_read(project):
    found = worked_out_and_run(project, "os.environ['MODE'] = 'strict'")
    assert {mode for _, mode in found} == {"strict"}

"""A forked restart must look like a new interpreter in every way that a program can notice."""

import json

import pytest

from graphchaos.history.events import ProcessEnded
from support import one_node, states

PROBE = """
import builtins, json, logging, multiprocessing, random, secrets, signal, tempfile, uuid
import httpx, numpy, uuid_utils

def count(holder, name):
    setattr(holder, name, getattr(holder, name, 0) + 1)
    return getattr(holder, name)

def open_descriptors():
    found = []
    for fd in range(256):
        try:
            os.fstat(fd)
            found.append(fd)
        except OSError:
            pass
    return found

os.environ["RUNS"] = os.environ.get("RUNS", "") + "x"
print("PROBE", json.dumps({
    "differs": {
        "pid": os.getpid(),
        "hash": hash("order-17"),
        "address": id(httpx),
        "random": random.random(),
        "numpy": numpy.random.random(),
        "uuid4": str(uuid.uuid4()),
        "uuid1": str(uuid.uuid1()),
        "uuid_utils": str(uuid_utils.uuid4()),
        "secrets": secrets.token_hex(),
        "tempfile": tempfile.mktemp(),
        "multiprocessing": multiprocessing.current_process().authkey.hex(),
        "logging_start": logging._startTime,
    },
    "descriptors": len(open_descriptors()),
    "same": {
        "library_state": count(httpx, "runs"),
        "builtins": count(builtins, "runs"),
        "environment": os.environ["RUNS"],
        "threads": [thread.name for thread in threading.enumerate()],
        "signals": [str(signal.getsignal(s)) for s in range(1, 32)],
        "wakeup": signal.set_wakeup_fd(-1),
        "leads_its_group": os.getpgrp() == os.getpid(),
        "folder": os.getcwd() == os.path.dirname(__file__),
        "temp": os.path.basename(tempfile.gettempdir()),
        "zone": time.tzname,
        "handlers": len(logging.getLogger().handlers),
        "stdin": sys.stdin.read(),
        "argv": sys.argv == [__file__],
    },
}))
signal.signal(signal.SIGTERM, signal.SIG_IGN)
logging.basicConfig()
"""
KILLS = """
env: {TZ: XYZ-9, TMPDIR: "${env.HOME}"}
faults:
  - {type: kill, at: "node:work:start"}
  - {type: kill, at: "node:work:end"}
"""


def probes(outputs):
    return [json.loads(output.partition("PROBE")[2].splitlines()[0]) for output in outputs]


def test_three_forked_processes_share_no_more_than_three_cold_ones(lab):
    scenario = one_node(lab, "return {}", top=PROBE) + KILLS
    forked = probes(end.output for end in lab.one(scenario).history.of(ProcessEnded))
    assert lab.warnings == []
    for name in forked[0]["differs"]:
        assert len({probe["differs"][name] for probe in forked}) == 3, name

    ran = lab.chaos(
        "run", lab.write("cold.yaml", scenario), "--isolation=spawn", "--durability=sync"
    )
    lines = (ran.folder / ran.faulted[0]["history"]).read_text().splitlines()
    cold = probes(e["output"] for e in map(json.loads, lines) if e["type"] == "process_ended")
    assert [probe["same"] for probe in forked] == [probe["same"] for probe in cold]
    assert max(probe["descriptors"] for probe in forked) <= cold[0]["descriptors"]
    assert [probe["same"] for probe in forked] == [cold[0]["same"]] * 3
    assert [p["differs"]["hash"] for p in forked] == [p["differs"]["hash"] for p in cold]


def test_a_key_made_with_hash_is_caught(lab):
    top = "import httpx"
    body = """
        httpx.post(
            os.environ["PAYMENTS_URL"] + "/v1/charges",
            data={"amount": 1, "currency": "usd"},
            headers={"Idempotency-Key": str(hash("order-17"))},
        )
    """
    kill = 'services: payments\nfaults: [{type: kill, at: "payments:applied"}]'
    assert lab.one(one_node(lab, body, top=top) + kill).trial.effects == {"payments": 2}


@pytest.mark.parametrize("how", ["variable", "module"])
def test_what_a_template_cannot_take_back_makes_the_start_cold(lab, how):
    if how == "variable":
        top = "os.environ['LANGGRAPH_DEFAULT_RECURSION_LIMIT'] = '77'"
        body = "return {'out': os.environ['LANGGRAPH_DEFAULT_RECURSION_LIMIT']}"
    else:
        lab.write("httpcore.py", "MINE = '77'")
        top, body = "import httpcore", "return {'out': httpcore.MINE}"
    assert states(lab.one(one_node(lab, body, top=top))) == [{"out": "77"}]
    assert "starts more slowly" in lab.warnings[0]

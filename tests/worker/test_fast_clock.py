import socketserver
import threading
import time

import pytest

from graphchaos.history.events import Effect
from support import checks, one_node, states

FAST = "clock: fast\ntimeout: 10h\n"
TOP = "import concurrent.futures, datetime, queue, subprocess"


@pytest.mark.parametrize(
    "wait",
    [
        "time.sleep(3600)",
        "threading.Event().wait(3600)",
        "concurrent.futures.wait([concurrent.futures.Future()], 3600)",
        "timer = threading.Timer(3600, int); timer.start(); timer.join()",
        "box = queue.SimpleQueue(); threading.Timer(3600, box.put, [1]).start(); box.get()",
        "await asyncio.sleep(3600)",
        "await asyncio.wait([asyncio.Future()], timeout=3600)",
        "await asyncio.to_thread(time.sleep, 3600)",
    ],
)
def test_an_hour_is_skipped_and_every_clock_agrees(lab, wait):
    body = f"""
        def read():
            now = datetime.datetime.now(datetime.UTC).timestamp()
            return [time.time(), time.monotonic(), time.perf_counter(), now]
        before = read()
        {wait}
        return {{"out": [after - start for after, start in zip(read(), before)]}}
    """
    judged = lab.one(one_node(lab, body, top=TOP) + FAST)
    assert all(3599.9 <= passed < 3660 for passed in states(judged)[0]["out"])
    assert 3600 <= judged.trial.duration_s < 3660


def test_time_keeps_moving_forward_across_a_restart_and_a_pause(lab):
    body = "began = time.time(); time.sleep(1000); print('began', began); return {'out': began}"
    judged = lab.one(
        one_node(lab, body)
        + FAST
        + 'inputs: [{}, {}]\npause: 500s\nfaults: [{type: kill, at: "node:work:end"}]'
    )
    killed = float(next(e.output for e in judged.history if e.type == "process_ended").split()[1])
    first, second = (state["out"] for state in states(judged))
    assert 1000 <= first - killed < 1060
    assert 1500 <= second - first < 1560


def test_the_deadline_is_on_the_agents_clock(lab):
    judged = lab.one(one_node(lab, "time.sleep(7200)") + "clock: fast\ntimeout: 1h")
    assert checks(judged) == ["completes"]
    assert 3600 <= judged.trial.duration_s < 3660


def test_a_child_process_is_waited_for_in_real_time(lab):
    body = "return {'out': subprocess.run(['sleep', '0.4'], timeout=600).returncode}"
    judged = lab.one(one_node(lab, body, top=TOP) + FAST)
    assert states(judged) == [{"out": 0}]
    assert judged.trial.duration_s < 60


def test_a_child_is_seen_without_os_waitid_as_on_macos(lab):
    body = """
        vars(os).pop("waitid", None)
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE):
            began = time.time_ns()  # It stays real.
            time.sleep(0.3)
            return {"out": "waited" if time.time_ns() - began > 0.25e9 else "skipped"}
    """
    assert states(lab.one(one_node(lab, body, top=TOP) + FAST)) == [{"out": "waited"}]


def test_time_does_not_jump_past_a_thread_that_is_computing(lab):
    body = """
        done = threading.Event()
        threading.Thread(target=lambda: (sum(range(20_000_000)), done.set())).start()
        return {"out": done.wait(600)}
    """
    assert states(lab.one(one_node(lab, body) + FAST)) == [{"out": True}]


def test_datetimes_are_still_the_real_class_and_can_be_saved(lab):
    body = "now = datetime.datetime.now(); return {'out': [type(now) is datetime.datetime, now]}"
    judged = lab.one(
        one_node(lab, body, top=TOP) + FAST + 'faults: [{type: kill, at: "node:after:start"}]'
    )
    assert (judged.trial.node_runs["work"], states(judged)[0]["out"][0]) == (1, True)


def test_a_finished_child_does_not_hide_a_running_one(lab):
    body = """
        children = [subprocess.Popen(["sleep", seconds]) for seconds in ("0.5", "0")]
        return {"out": [child.wait(600) for child in children]}
    """
    assert states(lab.one(one_node(lab, body, top=TOP) + FAST)) == [{"out": [0, 0]}]


def test_time_does_not_jump_over_a_streamed_reply_from_an_allowed_address(lab):
    body = """
        port = int(os.environ["PORT"])
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"?")
        first = await reader.readexactly(1)
        rest = await asyncio.wait_for(reader.readexactly(1), 600)
        return {"out": (first + rest).decode()}
    """

    class Slow(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(1)
            self.request.send(b"a")
            time.sleep(0.3)
            self.request.send(b"b")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        port = server.server_address[1]
        reach = f"allow: 127.0.0.1:{port}\nenv: {{PORT: {port}}}"
        judged = lab.one(one_node(lab, body) + FAST + reach)
        server.shutdown()
    assert states(judged) == [{"out": "ab"}]


@pytest.mark.parametrize(
    ("clock", "read"), [("real", "time.perf_counter"), ("fast", "time.time"), ("real", "now")]
)
def test_a_measured_duration_varies_even_where_it_rounds_to_nothing(lab, clock, read):
    body = f"""
        first, last = {read}(), {read}()
        is_redone = os.path.exists("begun")
        took = 0.5 if is_redone else round(last - first, 2)
        open("begun", "w").close()
        httpx.post(os.environ["DESK_URL"] + "/steps", json=dict(took=took, step="work"))
    """
    top = """
        import httpx
        from time import time as now
        sys.modules["native"] = type("Lib", (), {"__slots__": (), "__class__": type(sys)})()
    """
    scenario = f"""
services: {{desk: {{kind: http, routes: {{path: /steps, effect: true}}}}}}
clock: {clock}
faults: {{type: kill, at: 'desk:received'}}
"""
    judged = lab.one(one_node(lab, body, top=top) + scenario)
    assert [
        e.identity["body"]["took"] for e in judged.history.of(Effect) if e.service == "desk"
    ] == [0.5]
    assert judged.trial.verdict == "pass"


POLLER = """
import threading, time
rounds = []

def poll():
    while True:
        rounds.append(time.sleep(1))

start = lambda: threading.Thread(target=poll, daemon=True).start()
"""


@pytest.mark.parametrize(
    ("folder", "rounds"), [("site-packages", range(4, 50)), ("own", range(295, 305))]
)
def test_only_a_librarys_idle_poller_may_miss_rounds(lab, folder, rounds):
    lab.write(f"{folder}/poller.py", POLLER)
    body = "poller.start(); time.sleep(300); return {'out': len(poller.rounds)}"
    top = f"sys.path.append({str(lab.root / folder)!r}); import poller"
    judged = lab.one(one_node(lab, body, top=top) + FAST)
    assert states(judged)[0]["out"] in rounds


def test_an_installed_agents_own_poller_misses_no_round(lab):
    lab.write("site-packages/shop/poller.py", POLLER)
    body = "poller.start(); time.sleep(300); return {'out': len(poller.rounds)}"
    name = one_node(lab, body, top="from shop import poller").split(":")[1].strip()
    (lab.root / name).rename(lab.root / "site-packages/shop/__init__.py")
    keys = f"graph: shop:graph\nenv: {{PYTHONPATH: {lab.root / 'site-packages'}}}\n"
    assert states(lab.one(keys + FAST))[0]["out"] in range(295, 305)

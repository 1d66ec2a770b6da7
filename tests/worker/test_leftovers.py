"""Work that outlives its turn is waited for. What has no end to wait for is told apart."""

import pytest

from graphchaos.history.events import Effect, TrialEnded, TurnStarted
from support import checks, one_node

TOP = """
import concurrent.futures, http.server, queue, urllib.request
import httpx

URL, FORM = os.environ["PAYMENTS_URL"] + "/v1/charges", b"amount=1&currency=usd"
kept, outbox, jobs, stop = [], [], queue.Queue(), threading.Event()
pool = concurrent.futures.ThreadPoolExecutor()

def pay(amount=1):
    urllib.request.urlopen(URL, b"amount=%d&currency=usd" % amount).read()

def later(seconds):
    time.sleep(seconds)
    pay()

async def alater(seconds):
    await asyncio.sleep(seconds)
    await asyncio.to_thread(pay)

def count_down(seconds):
    due = time.time() + seconds
    while time.time() < due:
        time.sleep(seconds / 20)
    pay()

def serve(seconds):
    while True:
        jobs.get()
        time.sleep(seconds)
        pay()

def flush(seconds):
    while True:
        time.sleep(seconds)
        if outbox:
            pay(outbox.pop())

def beat(seconds):
    while not stop.wait(seconds):
        pass

async def poll(seconds):
    while True:
        await asyncio.to_thread(httpx.get, URL)
        await asyncio.sleep(seconds)

def tick(seconds):
    timer = threading.Timer(seconds, tick, [seconds])
    timer.daemon = True
    timer.start()

def daemon(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()
"""
WORK = {
    "task": "await asyncio.sleep(0); kept.append(asyncio.create_task(alater({s})))",
    "call_later": "await asyncio.sleep(0); asyncio.get_running_loop().call_later({s}, pay)",
    "timer": "threading.Timer({s}, urllib.request.urlopen, [URL, FORM]).start()",
    "daemon": "daemon(later, {s})",
    "thread": "threading.Thread(target=later, args=[{s}]).start()",
    "pool": "pool.submit(later, {s})",
    "own loop": "daemon(asyncio.run, alater({s}))",
    "loop with an end": "daemon(count_down, {s})",
    "job of an endless loop": "daemon(serve, {s}); jobs.put(1)",
}
NO_WORK = {
    "idle pool": "pool.submit(int).result()",
    "idle consumer": "daemon(serve, 1)",
    "waiting task": "await asyncio.sleep(0); asyncio.create_task(asyncio.Event().wait())",
    "keep-alive": "import aiohttp; kept.append(aiohttp.ClientSession()); await kept[0].get(URL)",
    "heartbeat": "daemon(beat, 0.05)",
    "slow heartbeat": "daemon(flush, 3600)",
    "poller": "await asyncio.sleep(0); kept.append(asyncio.create_task(poll(0.05)))",
    "timer that sets itself": "tick(0.05)",
    "server": "daemon(http.server.HTTPServer(('127.0.0.1', 0), None).serve_forever, 0.05)",
}


def run(lab, body, more=""):
    return lab.one(f"{one_node(lab, body, top=TOP)}services: payments\ntimeout: 10m\n{more}")


@pytest.mark.parametrize(("clock", "seconds"), [("real", 0.2), ("fast", 100)])
@pytest.mark.parametrize("kind", WORK)
def test_work_is_waited_for(lab, kind, clock, seconds):
    trial = run(lab, WORK[kind].format(s=seconds), f"clock: {clock}").trial
    assert (trial.verdict, trial.effects) == ("pass", {"payments": 1})


@pytest.mark.parametrize("kind", ["task", "call_later", "timer", "daemon"])
def test_work_that_cannot_end_in_time_is_inconclusive_at_once(lab, kind):
    judged = run(lab, WORK[kind].format(s=3600))
    assert judged.trial.verdict == "inconclusive"
    assert ".py:" in judged.trial.reasons[0] and "cut off" in judged.trial.reasons[0]
    assert judged.history.of(TrialEnded)[0].t < 600


@pytest.mark.parametrize("kind", ["task", "call_later", "timer", "daemon"])
def test_the_fast_clock_runs_on_to_work_that_is_kept_for_later(lab, kind):
    trial = run(lab, WORK[kind].format(s=86400) + "; daemon(beat, 0.05)", "clock: fast").trial
    assert (trial.verdict, trial.effects) == ("pass", {"payments": 1})


@pytest.mark.parametrize(
    ("kind", "wait"),
    [
        ("background.BackgroundScheduler", ""),
        ("asyncio.AsyncIOScheduler", "await asyncio.sleep(0)"),
    ],
)
def test_each_job_of_a_librarys_scheduler_is_an_effect_even_after_a_silent_one(lab, kind, wait):
    body = f"""
        {wait}
        import datetime, apscheduler.schedulers.{kind.partition(".")[0]}
        kept.append(scheduler := apscheduler.schedulers.{kind}())
        scheduler.start()
        for hours, job in ((1, pay), (2, {"asyncio.sleep" if wait else "abs"}), (3, pay)):
            due = datetime.datetime.now() + datetime.timedelta(hours=hours)
            scheduler.add_job(job, "date", run_date=due, args=[hours])
    """
    trial = run(lab, body, "clock: fast").trial
    assert (trial.verdict, trial.effects) == ("pass", {"payments": 2})


def test_a_job_that_follows_a_silent_one_is_not_missed(lab):
    body = """
        import datetime, apscheduler.schedulers.background
        kept.append(scheduler := apscheduler.schedulers.background.BackgroundScheduler())
        scheduler.start()
        for seconds, job in ((5, int), (500, int), (510, pay)):
            due = datetime.datetime.now() + datetime.timedelta(seconds=seconds)
            scheduler.add_job(job, "date", run_date=due, args=[seconds])
        time.sleep(550)
    """
    assert run(lab, body, "clock: fast").trial.effects == {"payments": 1}


def test_work_that_goes_on_too_long_is_cut_off(lab):
    assert "cut off" in run(lab, "daemon(count_down, 3600)", "clock: fast").trial.reasons[0]


@pytest.mark.parametrize("kind", NO_WORK)
def test_what_has_no_end_is_not_waited_for(lab, kind):
    judged = run(lab, NO_WORK[kind], "clock: fast")
    assert judged.trial.verdict == "pass"
    assert judged.history.of(TrialEnded)[0].t < 600


@pytest.mark.parametrize(("clock", "seconds"), [("real", 0.1), ("fast", 100)])
def test_an_endless_loop_gets_rounds_for_as_long_as_they_have_effects(lab, clock, seconds):
    trial = run(lab, f"outbox.extend([1, 2, 3]); daemon(flush, {seconds})", f"clock: {clock}").trial
    assert (trial.verdict, trial.effects) == ("pass", {"payments": 3})


def test_the_next_turn_waits_and_is_not_charged_for_it(lab):
    body = "time.sleep(250); daemon(later, 250)"
    judged = run(lab, body, "clock: fast\ninputs: [{}, {}]")
    assert (judged.trial.verdict, judged.trial.effects) == ("pass", {"payments": 2})
    assert judged.history.of(Effect)[0].t < judged.history.of(TurnStarted)[1].t


def test_a_turn_that_raises_fails_whatever_it_left(lab):
    assert checks(run(lab, "daemon(later, 3600); raise ValueError")) == ["completes"]


def test_a_request_that_it_gave_up_on_is_no_work(lab):
    fault = "clock: fast\nfaults: [{type: timeout, service: payments}]"
    judged = run(lab, "daemon(lambda: httpx.get(URL, timeout=None)); daemon(beat, 1)", fault)
    assert judged.trial.verdict == "pass"

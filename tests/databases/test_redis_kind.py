"""`kind: redis`, with redis-py."""

import pytest

from graphchaos.history.events import Effect, Request
from support import checks, one_node, states

TOP = """
import contextlib, select, redis, redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry
URL = os.environ["CACHE_URL"]
r = redis.from_url(URL)
"""
AGAIN = "{type: kill, at: 'node:work:end'}"


@pytest.fixture
def run(lab):
    def one(body, faults="", *, service="", more="clock: fast"):
        services = f"services: {{cache: {{kind: redis, {service}}}}}"
        return lab.one(f"{one_node(lab, body, top=TOP)}{services}\nfaults: [{faults}]\n{more}")

    return one


def items(judged):
    return [effect.identity for effect in judged.history.of(Effect)]


@pytest.mark.parametrize("protocol", [2, 3])
def test_each_type_of_value_and_each_way_to_write(run, protocol):
    body = f"""
    r = redis.from_url(URL, protocol={protocol})
    r.set("order:7", '{{"paid": true}}')
    r.get("order:7"), r.keys()
    r.pipeline().hset("user:1", "name", "Ann").sadd("seen", "A").execute()
    r.pipeline(transaction=False).zadd("due", {{"A": 2}}).xadd("log", {{"ref": "A"}}).execute()
    r.register_script("return redis.call('RPUSH', KEYS[1], 'A', 'B', 'B')")(["jobs"])
    r.blpop("jobs")
    r.publish("news", "hello")
    r.execute_command("SELECT", 3), r.incr("count")
    """
    judged = run(body)

    assert items(judged) == [
        {"key": "order:7", "value": {"paid": True}},
        {"key": "seen", "member": "A"},
        {"key": "user:1", "field": "name", "value": "Ann"},
        {"key": "due", "member": "A", "score": 2},
        {"key": "log", "entry": {"ref": "A"}},
        *[{"key": "jobs", "item": "B"}] * 2,
        {"channel": "news", "message": "hello"},
        {"key": "count", "db": 3, "value": 1},
    ]
    methods = " ".join(request.method for request in judged.history.of(Request))
    assert methods == "SET EXEC ZADD XADD EVALSHA EVALSHA BLPOP PUBLISH INCRBY"


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("r.xadd('log', {'ref': 'A'})", "no_duplicate_effects"),
        ("await redis.asyncio.from_url(URL).rpush('jobs', 'A')", "no_duplicate_effects"),
        ("r.pipeline().incr('spent').expire('spent', 3600).execute()", "no_changed_effects"),
    ],
)
def test_a_write_that_adds_is_found_when_it_runs_again(run, body, found):
    judged = run(f"pass\n{body}", "{type: kill, at: 'cache:effect'}")

    assert checks(judged) == [found]
    request = judged.history.of(Request)[0]
    file, _, line = request.source.rpartition(":")
    with open(file) as source:
        assert (request.node, source.readlines()[int(line) - 1].strip()) == ("work", body)


@pytest.mark.parametrize(
    "count",
    [
        "r.pipeline().incr('calls').expire('calls', 60).execute()",
        "r.incr('calls'); r.expire('calls', 60)",
        "import time; r.zadd('calls', {time.time_ns(): time.time()}); r.expire('calls', 60)",
    ],
)
def test_an_entrys_expiring_count_of_its_requests_is_a_question(lab, count):
    top = f"""{TOP}
def handle():
    {count}
    graph.compile().invoke({{}})
"""
    entry = (
        one_node(lab, "pass", top=top).replace("graph: ", "entry: ").replace(":graph", ":handle")
    )
    [judged] = lab.modes(f"{entry}services: {{cache: {{kind: redis}}}}\nfaults: {AGAIN}").values()
    assert judged.trial.verdict == "inconclusive"
    assert [question.subject for question in judged.trial.questions] == ["cache calls"]


def test_a_score_is_a_number_however_redis_spells_it(run):
    judged = run("r.zadd('due', {'a': 1798874488.130083, 'b': 0.1, 'c': 3})")
    scores = [effect.identity["score"] for effect in judged.history.of(Effect)]
    assert sorted(scores) == [0.1, 3, 1798874488.130083]


def test_a_released_lock_and_ignored_keys_are_no_effects_and_a_cache_is_one(run):
    body = """
    import uuid
    with r.lock("lock:A", timeout=600, sleep=100):
        r.set(f"page:{uuid.uuid4()}", "text", ex=3600)
        r.incr("stats:runs")
        r.hset(f"order:{os.environ['THREAD']}", "state", "paid")
    """
    more = "clock: fast\ntimeout: 20m\nenv: {THREAD: '${thread}'}"
    judged = run(body, "{type: kill, at: 'cache:effect'}", service="ignore: 'stats:*'", more=more)

    assert judged.trial.verdict == "pass"
    assert [item["value"] for item in items(judged)] == ["text", "paid"]


def test_the_clock_does_not_jump_over_the_second_of_two_replies(run):
    body = """
    connection = redis.from_url(URL, socket_timeout=30).connection_pool.get_connection()
    began = time.monotonic()
    for _ in range(3):
        connection.send_command("PING")
        select.select([connection._sock], [], [])
        connection.send_command("EVAL_RO", "for i = 1, 500000 do end", 0)
        [connection.read_response() for _ in range(2)]
    return {"out": time.monotonic() - began < 30}
    """

    assert states(run(body)) == [{"out": True}]


def test_a_blocked_pop_lets_another_thread_push(run):
    body = """
    threading.Timer(0.05, r.rpush, ["jobs", "A"]).start()
    return {"out": r.blpop("jobs")[1].decode()}
    """
    judged = run(body)

    assert (states(judged), items(judged)) == ([{"out": "A"}], [])


@pytest.mark.parametrize(
    ("fault", "count"),
    [
        ("type: reset, stage: applied", 2),
        ("type: status, code: 500", 1),
        ("type: timeout", 1),
        ("type: latency, delay: 40s", 2),
    ],
)
def test_a_transaction_that_fails(run, fault, count):
    body = """
    r = redis.from_url(URL, socket_timeout=30, retry=Retry(NoBackoff(), 0))
    for _ in range(2):
        with contextlib.suppress(redis.RedisError):
            return {"out": bool(r.pipeline().rpush("jobs", "A").execute())}
    """
    judged = run(body, f"{{{fault}, service: cache, times: 1}}")

    assert len(items(judged)) == count
    assert checks(judged) == ["no_duplicate_effects"] * (count - 1)


def test_a_graph_needs_no_password_and_its_secrets_are_hidden(run):
    body = """
    r = redis.Redis(port=int(os.environ["AT"]))
    r.hset("user:1", "password", "a-field-secret"), r.set("user:1:api_key", "a-string-secret")
    """
    judged = run(body, more="env: {AT: '${cache.port}'}")

    assert len(items(judged)) == 2
    assert "-secret" not in repr(judged.history.events)


def test_a_saver_on_the_same_server_is_no_effect(lab):
    lab.write(
        "shared.py",
        """
        import os, valkey
        from langgraph.graph import START, StateGraph
        from langgraph_checkpoint_aws import ValkeySaver

        client = valkey.from_url(os.environ["CACHE_URL"])
        graph = StateGraph(dict).add_node("work", lambda _: {"n": client.sadd("seen", "A")})
        graph = graph.add_edge(START, "work").compile(ValkeySaver(client))
        """,
    )
    judged = lab.one(
        f"graph: shared.py:graph\nservices: {{cache: {{kind: redis}}}}\nfaults: [{AGAIN}]"
    )

    assert judged.trial.verdict == "pass"
    assert [request.method for request in judged.history.of(Request)] == ["SADD"] * 2

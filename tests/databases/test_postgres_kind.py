"""`kind: postgres`, with the drivers that agents use."""

import textwrap
from pathlib import Path

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.history.events import Effect, PointReached, Request
from support import checks, one_node, states

SCHEMA = """
create table ledger (ref text, cents integer);
create table orders (id serial primary key, ref text unique, made timestamptz default now());
create table lines (id bigint generated always as identity, order_id int, note text);
create table balance (cents integer);
insert into balance values (0);
"""
TOP = """
import contextlib, io, psycopg
URL = os.environ["DB_URL"]
INSERT = "insert into ledger values ('A-17', 4200)"
"""
KILL = "{type: kill, at: 'db:effect'}"
ROW = ("row added to ledger", {"ref": "A-17", "cents": 4200})


@pytest.fixture
def run(lab):
    lab.write("schema.sql", SCHEMA)

    def one(body, faults="", *, top="", service="", more="clock: fast"):
        graph = one_node(lab, body, top=TOP + textwrap.dedent(top))
        services = f"services: {{db: {{kind: postgres, setup: schema.sql, {service}}}}}"
        return lab.one(f"{graph}{services}\nfaults: [{faults}]\n{more}")

    return one


def effects(judged):
    return [(effect.operation, effect.identity) for effect in judged.history.of(Effect)]


def lines(judged):
    """The agent's line behind each request."""
    places = (request.source.rpartition(":") for request in judged.history.of(Request))
    return [Path(file).read_text().splitlines()[int(n) - 1].strip() for file, _, n in places]


SYNC_DRIVERS = """
import psycopg2, psycopg2.extras, psycopg_pool, sqlalchemy
with psycopg.connect(URL) as c:
    c.execute("select * from ledger for update")
    c.execute(INSERT)
    c.commit()  # 1
    c.autocommit = True
    c.execute("insert into ledger values (%s, %s)", ["A-17", 4200])  # 2
    with c.pipeline():  # 3
        c.execute(INSERT + " returning 1").fetchall()
    with c.cursor().copy("copy ledger from stdin") as copy:  # 4
        copy.write_row(["A-17", 4200])
with psycopg_pool.ConnectionPool(URL, min_size=1) as pool, pool.connection() as c:  # 5
    c.execute(INSERT)
c = psycopg2.connect(URL, connection_factory=psycopg2.extras.RealDictConnection)
with c, c.cursor() as cursor:  # 6
    cursor.execute(INSERT + " returning ref")
    assert cursor.fetchone()["ref"] == "A-17"
c.autocommit = True
c.cursor().copy_from(io.StringIO("A-17\\t4200\\n"), "ledger")  # 7
for driver in ("psycopg", "psycopg2"):
    engine = sqlalchemy.create_engine(URL.replace("://", f"+{driver}://"))
    with engine.begin() as c:  # 8
        c.exec_driver_sql(INSERT)
"""
ASYNC_DRIVERS = """
import asyncpg
from sqlalchemy.ext.asyncio import create_async_engine
async with await psycopg.AsyncConnection.connect(URL) as c:  # 1
    await c.execute(INSERT)
async with asyncpg.create_pool(URL, min_size=2) as pool, pool.acquire() as c:
    await c.execute("insert into ledger values ($1, $2)", "A-17", 4200)  # 2
    async with c.transaction():  # 3
        await c.executemany("insert into ledger values ($1, $2)", [("A-17", 4200)])
    await c.copy_records_to_table("ledger", records=[("A-17", 4200)])  # 4
    await asyncio.sleep(100)
for driver in ("asyncpg", "psycopg"):
    engine = create_async_engine(URL.replace("://", f"+{driver}://"))
    async with engine.begin() as c:  # 5
        await c.exec_driver_sql(INSERT)
    await engine.dispose()
"""


@pytest.mark.parametrize(
    ("body", "marks"),
    [(SYNC_DRIVERS, "123456788"), (ASYNC_DRIVERS, "123455")],
    ids=["sync", "async"],
)
def test_each_drivers_commit_is_a_request_from_its_line(run, body, marks):
    judged = run(body, KILL, more="clock: fast\ntimeout: 10m")

    assert checks(judged) == ["no_duplicate_effects"]
    assert effects(judged) == [ROW] * (len(marks) + 1)
    assert "".join(line[-1] for line in lines(judged)) == f"1{marks}"
    assert {(r.node, r.method, r.path) for r in judged.history.of(Request)} == {
        ("work", "COMMIT", "ledger")
    }


def test_serial_ids_and_default_times_are_no_difference(run):
    body = """
    with psycopg.connect(URL) as c:
        time.sleep(20)
        (id,) = c.execute("insert into orders (ref) values ('A-17') returning id").fetchone()
        c.execute("insert into lines (order_id, note) values (%s, 'lamp')", [id])
    """
    judged = run(body, "{type: kill, at: 'db:received'}")

    assert judged.trial.verdict == "pass"
    [(_, line), (_, order)] = effects(judged)
    # The rollback has used up the id 1, which the baseline's line refers to.
    assert (line, order.keys()) == ({"order_id": 2, "note": "lamp"}, {"ref", "made"})


def test_a_row_that_points_at_the_wrong_parent_is_found(run):
    body = """
    with psycopg.connect(URL) as c:
        c.execute("insert into orders (ref) values ('A'), ('B') on conflict do nothing")
        query = "select id from orders order by ref " + ("desc" if was_here() else "")
        c.execute("insert into lines (order_id) " + query + " limit 1")
    """
    top = """
    def was_here():
        return os.path.exists(os.environ["MARK"]) or open(os.environ["MARK"], "w").close()
    """
    judged = run(body, "{type: kill, at: 'db:received'}", top=top, more="env: {MARK: '${tmp}/m'}")

    assert checks(judged) == ["no_changed_effects"]


def test_only_what_is_committed_counts(run):
    body = """
    import hashlib
    big = "".join(hashlib.sha256(bytes([n])).hexdigest() for n in range(200))
    with psycopg.connect(URL) as c:
        c.execute(INSERT)
        c.rollback()
        c.execute("create table if not exists store (item text primary key, big text, n int)")
        c.commit()
        with c.transaction():
            c.execute("insert into store values ('lamp', %s, 1)", [big])
            with contextlib.suppress(psycopg.Error), c.transaction():
                c.execute(INSERT)
                c.execute("select 1 / 0")
        c.autocommit = True
        c.execute("update store set n = 2")
        c.execute("update store set n = 2")
        c.execute("create function pay() returns void as $$ " + INSERT + " $$ language sql")
        c.execute("select pay()")
        c.execute("truncate balance")
    """
    judged = run(body)

    (stored, row), paid, emptied = effects(judged)
    assert (stored, row["item"], row["n"]) == ("row added to store", "lamp", 2)
    assert (paid, emptied) == (ROW, ("row removed from balance", {"cents": 0}))
    points = [point.name for point in judged.history.of(PointReached)]
    assert (points.count("db:applied"), points.count("db:effect")) == (5, 4)


RETRY = """
c = None
for _ in range(2):
    try:
        c = c if c and not c.closed else psycopg.connect(URL, autocommit=True)
        with c.{block}():
            c.execute("update balance set cents = cents + 4200 returning 1").fetchall()
        return {{}}
    except psycopg.OperationalError:
        if c.pgconn.pipeline_status:
            c.close()
        time.sleep(1)
"""


@pytest.mark.parametrize(
    ("block", "fault", "cents"),
    [
        ("transaction", "type: reset, stage: applied", 8400),
        ("transaction", "type: reset", 4200),
        ("transaction", "type: status, code: 503, stage: applied", 8400),
        ("transaction", "type: status, code: 409", 4200),
        ("pipeline", "type: status, code: 503", 4200),
    ],
)
def test_a_commit_that_fails(run, block, fault, cents):
    judged = run(RETRY.format(block=block), f"{{{fault}, service: db, times: 1}}")

    assert effects(judged)[-1] == ("row added to balance", {"cents": cents})
    assert judged.trial.verdict == ("pass" if cents == 4200 else "fail")


@pytest.mark.parametrize(
    ("fault", "rows"), [("type: timeout", 1), ("type: latency, delay: 1m, stage: applied", 2)]
)
def test_a_client_that_gives_up_keeps_its_connection(run, fault, rows):
    body = """
    import asyncpg
    c = await asyncpg.connect(URL)
    try:
        await c.execute(INSERT, timeout=30)
    except TimeoutError:
        await c.execute(INSERT)
    await c.close()
    """
    judged = run(body, f"{{{fault}, service: db, times: 1}}")

    assert effects(judged) == [ROW] * rows
    assert checks(judged) == ["no_duplicate_effects"] * (rows - 1)


def test_a_native_driver_that_is_never_answered_hangs_on_the_fast_clock(run):
    body = "import psycopg2\nwith psycopg2.connect(URL) as c:\n    c.cursor().execute(INSERT)"
    judged = run(body, "{type: timeout, service: db}", more="clock: fast\ntimeout: 1h")

    assert "completes" in checks(judged)
    assert effects(judged) == []


def test_tasks_that_want_one_row_take_turns(lab):
    lab.write("schema.sql", SCHEMA)
    lab.write(
        "both.py",
        """
        import os, psycopg
        from langgraph.graph import START, StateGraph

        def add(state):
            with psycopg.connect(os.environ["DB_URL"]) as c:
                c.execute("update balance set cents = cents + 1")

        graph = StateGraph(dict).add_node("a", add).add_node("b", add)
        graph.add_edge(START, "a").add_edge(START, "b")
        """,
    )
    judged = lab.one("graph: both.py:graph\nservices: {db: {kind: postgres, setup: schema.sql}}")

    assert [request.node for request in judged.history.of(Request)] == ["a", "b"]
    assert effects(judged)[-1] == ("row added to balance", {"cents": 2})


def test_a_saver_and_a_store_in_the_same_database_are_no_effects(lab):
    lab.write("schema.sql", SCHEMA)
    lab.write(
        "shared.py",
        """
        import os
        from langgraph.checkpoint.postgres import PostgresSaver
        from langgraph.graph import START, StateGraph
        from langgraph.store.postgres import PostgresStore
        from psycopg import connect, rows

        c = connect(os.environ["DB_URL"], autocommit=True, row_factory=rows.dict_row)
        saver, store = PostgresSaver(c), PostgresStore(c)
        saver.setup()
        store.setup()

        def book(state):
            store.put(("notes",), os.urandom(4).hex(), {"n": 1})
            c.execute("insert into orders (ref) values ('A-17') on conflict do nothing")

        graph = StateGraph(dict).add_node(book).add_edge(START, "book").compile(saver, store=store)
        """,
    )
    services = "services: {db: {kind: postgres, setup: schema.sql, ignore: orders.made}}"
    judged = lab.one(f"graph: shared.py:graph\n{services}\nfaults: [{KILL}]")

    # The note's random key is a bug of the store's, and none of the database's.
    assert [finding.service for finding in judged.trial.findings] == ["store"]
    assert effects(judged) == [("row added to orders", {"ref": "A-17"})]
    assert [request.path for request in judged.history.of(Request)] == ["orders"] * 2


def test_the_parts_of_the_url_ignored_tables_and_secrets(run):
    body = """
    with psycopg.connect(os.environ["DSN"], dbname="postgres", autocommit=True) as c:
        c.execute(INSERT)
        c.execute("create table users (password text)")
        c.execute("insert into users values (%s), ('a-literal-secret')", ["a-bound-secret"])
        return {"out": c.execute("select count(*) from balance").fetchone()[0]}
    """
    dsn = " ".join(f"{part}=${{db.{part}}}" for part in ("host", "port", "user", "password"))
    judged = run(body, service="ignore: 'led*'", more=f"env: {{DSN: '{dsn}'}}")

    assert states(judged) == [{"out": 1}]
    assert [request.path for request in judged.history.of(Request)] == ["users"]
    assert "-secret" not in repr(judged.history.events)


@pytest.mark.parametrize("guard", ["True", "not c.execute('select 1 from orders').fetchall()"])
def test_a_passthrough_function_leaves_the_verdict_to_the_rows(lab, guard):
    lab.write("schema.sql", SCHEMA)
    top = f"""
    def book():
        write()

    def write():
        with psycopg.connect(URL) as c:
            if {guard}:
                c.execute("insert into orders (ref) values ('A-17') on conflict do nothing")
    """
    graph = one_node(lab, "book()", top=TOP + textwrap.dedent(top))
    file = graph.split()[1].removesuffix(":graph")
    book = ", ".join(
        f"{name}: {{kind: function, target: '{file}:{name}', passthrough: true}}"
        for name in ("book", "write")
    )
    services = f"services: {{db: {{kind: postgres, setup: schema.sql}}, {book}}}"
    judged = lab.one(f"{graph}{services}\nfaults: [{KILL}]")

    assert judged.trial.verdict == "pass"
    assert [effect.service for effect in judged.history.of(Effect)] == ["db"]


def test_a_dump_is_a_setup_file(lab, run):
    lab.write(
        "schema.sql",
        """
        \\restrict abc
        SELECT pg_catalog.set_config('search_path', '', false);
        CREATE TABLE public.ledger (id serial PRIMARY KEY, ref text);
        CREATE FUNCTION public.one() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END;
        COPY public.ledger (id, ref) FROM stdin;
        7\tit's; here
        8\tother
        \\.
        """,
    )
    body = """
    with psycopg.connect(URL) as c:
        c.execute("update ledger set ref = ref || '!' where id = 7")
    """
    judged = run(body)

    assert effects(judged) == [("row changed in ledger", {"id": 7, "ref": "it's; here!"})]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("select 1;\ncreate table t (\n  a nothing);", 'schema.sql:3: type "nothing" does not'),
        ("create table t (a int unique);\n\ninsert into t values (1), (1)", ":3: duplicate key"),
        ("select 1;\n\\i other.sql", ":2: this is a command of psql"),
        ("begin;\nselect 1;", ":2: the file ends in a transaction"),
    ],
)
def test_a_bad_setup_file_is_refused_with_its_line(lab, run, text, problem):
    lab.write("schema.sql", text)
    with pytest.raises(UsageError, match=problem):
        run("pass")


def test_a_setup_past_the_limit_is_refused(run, monkeypatch):
    monkeypatch.setattr("graphchaos.services.postgres.starting.MOST_ROWS", 0)
    with pytest.raises(UsageError, match="it makes 1 rows"):
        run("pass")


@pytest.mark.parametrize("fault", ["type: down", "type: corrupt, how: html"])
def test_a_fault_that_needs_http_is_refused(run, fault):
    with pytest.raises(UsageError, match="has no link, body or path"):
        run("pass", f"{{{fault}, service: db}}")


def test_a_command_is_killed_at_a_commit(lab):
    lab.write("schema.sql", SCHEMA)
    lab.write(
        "server.py",
        """
        import http.server, os, psycopg2, socket

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                with psycopg2.connect(os.environ["DB_URL"]) as c:
                    c.cursor().execute("insert into ledger values ('A-17', 4200)")
                with socket.create_connection(("127.0.0.1", os.environ["AT"])) as redis:
                    redis.sendall(f"RPUSH no 1\\r\\nAUTH {os.environ['PASSWORD']}\\r\\n".encode())
                    redis.sendall(b"RPUSH jobs A-17\\r\\nQUIT\\r\\n")
                    redis.makefile().read()
                self.send_response(204)
                self.end_headers()

        http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
        """,
    )
    scenario = """
    command: {run: python server.py, path: /}
    services: {db: {kind: postgres, setup: schema.sql}, cache: {kind: redis}}
    env: {AT: "${cache.port}", PASSWORD: "${cache.password}"}
    faults: [{type: kill, at: "cache:effect"}]
    """
    judged = lab.one(scenario, "own")

    assert checks(judged) == ["no_duplicate_effects"]
    job = ("value added to jobs", {"key": "jobs", "item": "A-17"})
    assert effects(judged) == [ROW, job] * 2


@pytest.mark.parametrize(
    ("tables", "insert"),
    [
        (
            "create sequence ids; create table t (id int primary key, ref text)",
            "insert into t values (nextval('ids'), 'A-17')",
        ),
        (
            "create table t (id int generated always as identity, ref text) "
            "partition by list (ref); create table rest partition of t default",
            "insert into t (ref) values ('A-17')",
        ),
    ],
    ids=["a sequence in the insert", "a partition"],
)
def test_an_id_that_no_default_shows_is_known_for_a_serial(lab, run, tables, insert):
    lab.write("schema.sql", tables)
    body = f"with psycopg.connect(URL) as c:\n    c.execute({insert!r})"
    judged = run(body, "{type: kill, at: 'db:received'}")
    assert (judged.trial.verdict, effects(judged)) == (
        "pass",
        [("row added to t", {"ref": "A-17"})],
    )


@pytest.mark.parametrize("sql", ["notify jobs, 'A-17'", "select pg_notify('jobs', 'A-17')"])
def test_a_notice_is_an_effect_once_it_is_committed(run, sql):
    body = f"with psycopg.connect(URL) as c:\n    c.execute({sql!r})"
    assert checks(run(body, "{type: kill, at: 'db:applied'}")) == ["no_duplicate_effects"]
    unsent = run(body, "{type: kill, at: 'db:received'}").trial
    assert (unsent.verdict, unsent.effects) == ("pass", {"db": 1})

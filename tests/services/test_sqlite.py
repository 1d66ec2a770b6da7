"""`kind: sqlite`."""

import sqlite3
from contextlib import closing

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.formats import limits
from graphchaos.history.events import Effect, Request
from support import checks, one_node, states

SCHEMA = """
create table ledger (ref text, cents integer);
create table payouts (id integer primary key autoincrement, ref text unique, note text,
                      at text default (strftime('%Y-%m-%dT%H:%M:%f', 'now')));
create table lines (id integer primary key, payout integer references payouts, item text unique);
create table balance (cents integer);
insert into balance values (0);
"""
TOP = """
import sqlite3, subprocess
from pathlib import Path
from sqlite3 import connect
FILE = Path(__file__).resolve().parent / "shop.db"
ADD = "insert into ledger values (?, 1)"
"""
KILL = "faults: {type: kill, at: 'db:effect'}"


@pytest.fixture
def run(lab):
    def run(body, more=KILL, settings="setup: schema.sql", top="", schema=SCHEMA):
        lab.write("schema.sql", schema)
        graph = one_node(lab, body, top=TOP + top)
        return lab.one(
            f"{graph}services: {{db: {{kind: sqlite, path: shop.db, {settings}}}}}\n{more}"
        )

    return run


def rows(judged):
    return [effect.identity for effect in judged.history.of(Effect)]


def writers(judged):
    requests = {request.id: request for request in judged.history.of(Request)}
    return [requests[effect.request] for effect in judged.history.of(Effect)]


def line_of(request):
    file, _, line = request.source.rpartition(":")
    with open(file) as source:
        return source.readlines()[int(line) - 1].strip()


def test_a_row_that_is_inserted_again_is_shown_with_its_line(lab, run):
    judged = run("db = connect('shop.db')\ndb.execute(ADD, ['A-17'])\ndb.commit()")
    (finding,) = judged.trial.findings
    assert 'row added to ledger (ref="A-17", cents=1) twice' in finding.message
    assert line_of(finding) == "db.commit()"
    assert not list(lab.root.glob("shop.db*"))


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_each_way_to_commit_is_one_request_and_a_rollback_is_none(lab, run, journal):
    body = f"""
        connect("shop.db").execute("pragma journal_mode={journal}")
        with connect(FILE) as db:
            db.executemany(ADD, [["with"]])
        db.execute(ADD, ["rolled back"])
        db.rollback()
        db.commit()
        db.executescript("-- a; b\\ninsert into ledger values ('script', 1); select 1")
        auto = sqlite3.dbapi2.connect(f"file:{{FILE}}?mode=rw", uri=True, isolation_level=None)
        auto.cursor().execute(ADD, ["auto"])
        assert auto.execute(ADD + " returning ref", ["returning"]).fetchone() == ("returning",)
        for sql in ("savepoint a", "savepoint b", "insert into ledger values ('undone', 1)",
                    "rollback to b", "release b", "insert into ledger values ('savepoint', 1)",
                    "release a", "begin immediate", "insert into ledger values ('end', 1)", "END;"):
            auto.execute(sql)
        class Own(sqlite3.Connection): ...
        with connect("./x/../shop.db", factory=Own) as own:
            own.execute(ADD, ["factory"])
        assert isinstance(own, Own) and FILE.exists()
        with sqlalchemy.create_engine(os.environ["DB_URL"]).begin() as pooled:
            pooled.exec_driver_sql(ADD, ("pool",))
        child = "import sqlite3\\n"
        child += f"with sqlite3.connect('{{FILE}}') as c: c.execute({{ADD!r}}, ['child'])"
        subprocess.run([sys.executable, "-c", child], check=True)
    """
    judged = run(body, "", top="import sqlalchemy")
    ways = ["with", "script", "auto", "returning", "savepoint", "end", "factory", "pool", "child"]
    assert judged.trial.verdict == "pass", judged.trial
    assert [row["ref"] for row in rows(judged)] == ways
    assert writers(judged) == judged.history.of(Request)
    assert not list(lab.root.glob("shop.db*"))


def test_async_drivers_name_their_node(run):
    body = """
        async with aiosqlite.connect(FILE) as db:
            await db.execute(ADD, ["aiosqlite"])
            await db.commit()
        engine = create_async_engine("sqlite+aiosqlite:///shop.db")
        async with engine.begin() as connection:
            await connection.exec_driver_sql(ADD, ("alchemy",))
        await engine.dispose()
    """
    top = "import aiosqlite\nfrom sqlalchemy.ext.asyncio import create_async_engine"
    judged = run(body, top=top)
    assert checks(judged) == ["no_duplicate_effects"]
    assert [row["ref"] for row in rows(judged)] == ["aiosqlite", "aiosqlite", "alchemy"]
    assert {request.node for request in writers(judged)} == {"work"}
    assert line_of(writers(judged)[0]) == "await db.commit()"


def test_serial_ids_and_default_times_may_differ(run):
    body = """
        with connect("shop.db") as db:
            id = db.execute("replace into payouts (ref) values ('A-17')").lastrowid
            db.execute("replace into lines (payout, item) values (?, 'lamp')", [id])
    """
    judged = run(body)
    assert judged.trial.verdict == "pass", judged.trial
    assert next(row for row in rows(judged) if "item" in row)["payout"]["ref"] == "A-17"


def test_a_row_under_the_wrong_parent_is_found(run):
    body = """
        with connect("shop.db") as db:
            for ref in "AB":
                id = db.execute("insert or ignore into payouts (ref) values (?)", [ref]).lastrowid
            db.execute("replace into lines (payout, item) values (?, 'lamp')", [id or 1])
    """
    assert run(body, settings="setup: schema.sql, ignore: at").trial.verdict == "fail"


def test_a_commit_whose_outcome_is_unknown_is_added_twice(run):
    body = """
        for _ in range(2):
            try:
                with connect("shop.db") as db:
                    db.execute("update balance set cents = cents + 4200")
                return
            except sqlite3.OperationalError:
                pass
    """
    reset = "faults: {type: reset, service: db, times: 1, stage: %s}"
    assert "8400" in run(body, reset % "applied").trial.findings[0].message
    assert run(body, reset % "received").trial.verdict == "pass"


def test_the_users_own_rows_are_there_and_stay_as_they_are(lab, run):
    with closing(sqlite3.connect(lab.root / "shop.db")) as own:
        own.executescript(
            f"pragma journal_mode=wal; {SCHEMA} insert into ledger values ('old', 1);"
        )
        before = {file: file.read_bytes() for file in lab.root.glob("shop.db*")}
        body = """
            with connect(FILE) as db:
                db.execute("insert into ledger select * from ledger limit 1")
                db.execute("update balance set cents = 5")
        """
        judged = run(body, "", settings="ignore: balance")
        assert rows(judged) == [{"ref": "old", "cents": 1}]
        assert {file: file.read_bytes() for file in lab.root.glob("shop.db*")} == before


@pytest.mark.parametrize("point", ["received", "effect"])
def test_parallel_tasks_share_the_file_with_their_checkpointer(lab, point):
    agent = """
        import sqlite3
        from langgraph.checkpoint.sqlite import SqliteSaver
        from langgraph.graph import START, StateGraph
        from langgraph.store.sqlite import SqliteStore

        def connect(**more):
            return sqlite3.connect("shop.db", check_same_thread=False, **more)

        def pay(ref):
            def node(state):
                with connect() as db:
                    db.execute("insert or ignore into payouts (ref) values (?)", [ref])
            return node

        builder = StateGraph(dict)
        builder.add_node("a", lambda _: store.put(("seen",), "a", {})).add_edge(START, "a")
        for ref in ("0", "1", "2", "z"):
            builder.add_node(ref, pay(ref)).add_edge(START, ref)
        store = SqliteStore(connect(isolation_level=None))
        graph = builder.compile(checkpointer=SqliteSaver(connect()), store=store)
    """
    lab.write("agent.py", agent)
    lab.write("schema.sql", SCHEMA)
    judged = lab.one(
        "graph: agent.py:graph\nservices: {db: {kind: sqlite, path: shop.db, setup: schema.sql}}\n"
        f"timeout: 20s\nfaults: {{type: kill, at: 'db:{point}'}}"
    )
    assert judged.trial.verdict == "pass", judged.trial
    assert sorted(row["ref"] for row in rows(judged)) == ["0", "1", "2", "z"]
    assert {request.path for request in judged.history.of(Request)} == {"commit payouts"}


def test_a_file_that_the_agent_makes_is_not_there_at_first(run):
    body = """
        is_new = not os.path.exists("shop.db")
        connect("shop.db").executescript('''create virtual table notes using fts5(text);
                                            insert into notes values ('late')''')
        return {"out": is_new}
    """
    judged = run(body, "", settings="")
    assert (states(judged), rows(judged)) == ([{"out": True}], [{"text": "late"}])


def test_bad_data_is_refused(lab, run, monkeypatch):
    with pytest.raises(UsageError, match=r"schema\.sql:4: no such table: nowhere"):
        run(
            "pass",
            schema="create table t (a default ';');\n\n-- Seed.\ninsert into nowhere\nvalues (1)",
        )
    lab.write("shop.db", "not a database, but long enough")
    with pytest.raises(UsageError, match="cannot be read as a SQLite file"):
        run("pass", settings="")
    monkeypatch.setattr(limits, "COPY_BYTES", 10)
    with pytest.raises(UsageError, match="too large"):
        run("pass", settings=f"setup: {lab.write('other.sql', '').name}")


def passthrough(
    lab, save, fault, settings="", db="db: {kind: sqlite, path: shop.db, setup: s.sql}"
):
    lab.write("s.sql", SCHEMA)
    lab.write(
        "tools.py", f"{TOP}\ndb = connect(FILE, check_same_thread=False)\ndef save(ref):\n {save}"
    )
    graph = one_node(lab, "save('A-17')", top="from tools import save")
    function = f"save: {{kind: function, target: 'tools:save', passthrough: true, {settings}}}"
    return lab.one(f"{graph}services: {{{function}, {db}}}\nfaults: {{type: kill, at: '{fault}'}}")


@pytest.mark.parametrize(
    ("save", "fault"),
    [
        ("with db: db.execute(ADD, [ref])", "db:received"),
        ("db.execute(ADD, [ref]); db.rollback()", "save:applied"),
        (
            "if not db.execute('select * from ledger').fetchall():\n"
            "  with db: db.execute(ADD, [ref])",
            "db:effect",
        ),
    ],
)
def test_the_store_decides_for_a_passthrough_function(lab, save, fault):
    trial = passthrough(lab, save, fault).trial
    assert (trial.verdict, trial.effects.get("save", 0)) == ("pass", 0), trial


def test_a_key_that_the_real_function_ignores_is_not_believed(lab):
    judged = passthrough(
        lab, "with db: db.execute(ADD, [ref])", "save:applied", "idempotency_arg: ref"
    )
    assert [(f.check, f.service) for f in judged.trial.findings] == [("no_duplicate_effects", "db")]

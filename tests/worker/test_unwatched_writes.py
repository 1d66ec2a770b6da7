"""Whatever changes in the copy is judged, and a way out that nobody watches is no pass."""

from contextlib import AsyncExitStack

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.databases import local_servers
from graphchaos.history.events import Effect
from support import checks, one_node, require

TOP = """
import logging, shutil, sqlite3, subprocess, tempfile, uuid
from pathlib import Path
"""
AT_END = "faults: {type: kill, at: 'node:work:end'}\n"
ALL_THREE = """
    os.makedirs("exports", exist_ok=True)
    Path(f"exports/{uuid.uuid4()}.csv").write_text("A-17")
    with sqlite3.connect("shop.db") as db:
        db.execute("create table if not exists ledger (ref)")
        db.execute("insert into ledger values ('A-17')")
    os.system("true A-17")
"""


@pytest.fixture
def run(lab):
    return lambda body, more=AT_END, top="": lab.one(one_node(lab, body, top=TOP + top) + more)


def test_writes_that_nobody_declared_are_judged_until_they_are_allowed(run):
    judged = run(ALL_THREE)
    assert checks(judged) == ["no_duplicate_effects"]
    assert judged.trial.effects == {"project": 4}
    allow = "allow: ['folder:exports', 'file:*.db']"
    assert run(ALL_THREE, AT_END + allow).trial.verdict == "pass"


def test_unconfined_each_outlet_raises_a_question(run):
    free = f"{AT_END}confine: false\n"
    trial = run(ALL_THREE, free).trial
    assert trial.verdict == "inconclusive"
    subjects = [question.subject for question in trial.questions]
    assert subjects == ["exports/*.csv", "shop.db", "program true"]
    answers = f"assume: {dict.fromkeys(subjects, 'harmless')}"
    assert run(ALL_THREE, free + answers).trial.verdict == "pass"
    allow = "allow: ['folder:exports', 'file:*.db', 'program:true']"
    assert run(ALL_THREE, free + allow).trial.verdict == "pass"


def test_a_task_that_runs_once_may_use_any(run):
    assert run(ALL_THREE, AT_END.replace("work", "after")).trial.verdict == "pass"


def test_threads_and_files_opened_at_import_are_followed(run):
    body = """
        print("A-17", file=BOOK, flush=True)
        async with aiofiles.open("async.txt", "a") as file:
            await file.write("A-17\\n")
        thread = threading.Thread(target=Path("thread.txt").write_text, args=["A-17"])
        thread.start(), thread.join()
    """
    judged = run(body, top="import aiofiles\nBOOK = open('book.txt', 'a')")
    assert checks(judged) == ["no_duplicate_effects"]
    files = sorted(effect.identity["file"] for effect in judged.history.of(Effect))
    assert files == ["async.txt", "async.txt", "book.txt", "book.txt", "thread.txt"]
    assert {finding.node for finding in judged.trial.findings} == {"work"}


def test_upkeep_is_no_outlet(lab, run):
    lab.write("late.py", "")
    body = """
        import late, platform
        platform.processor()
        logging.basicConfig(filename="trace.txt")
        logging.error("working")
        os.makedirs(".cache", exist_ok=True)
        Path(".cache/page").write_text("page")
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile(dir="."):
            Path(folder, "part").write_text("part")
        os.mkdir("pieces"), Path("pieces/1").write_text("1"), shutil.rmtree("pieces")
        open(os.devnull, "w").write("nothing")
        db = sqlite3.connect("notes.db")
        db.execute("create table if not exists notes (text)")
        db.execute("insert into notes values ('undone')")
        db.rollback()
        get_store().put(("notes",), "a", {})
    """
    trial = run(body, top="from langgraph.config import get_store").trial
    assert (trial.verdict, trial.reasons) == ("pass", [])


@pytest.mark.parametrize("name", ["run.log", ".cache/page", "notes.tmp"])
def test_no_name_excuses_a_file(run, name):
    body = f"os.makedirs('.cache', exist_ok=True)\nprint('A-17', file=open('{name}', 'a'))"
    trial = run(body).trial
    assert trial.verdict == "fail" or [each.subject for each in trial.questions] == [name]


def test_what_lies_in_tmp_is_no_effect(run):
    body = "print('A-17', file=open(os.environ['NOTES'], 'a'))"
    assert run(body, AT_END + "env: {NOTES: '${tmp}/notes'}").trial.verdict == "pass"


def test_a_native_postgres_write_counts(lab, run):
    require(local_servers.postgres_binaries(), "Postgres")
    body = """
        with psycopg.connect(os.environ["DSN"]) as db:
            db.execute("create table if not exists ledger (ref text)")
            db.execute("insert into ledger values ('A-17')")
    """
    stack, databases = AsyncExitStack(), lab.shared.databases
    lab.runner.run(databases.prepare("postgres"))
    lease = lab.runner.run(stack.enter_async_context(databases.lease("postgres", "outlets")))
    try:
        more = f"{AT_END}env: {{DSN: '{lease.parts(lease.host, lease.port)['url']}'}}\n"
        address = f"{lease.host}:{lease.port}"
        free = run(body, f"{more}confine: false", "import psycopg")
        assert [question.subject for question in free.trial.questions] == [address]
        assert run(body, f"{more}allow: '{address}'", "import psycopg").trial.verdict == "pass"
    finally:
        lab.runner.run(stack.aclose())


@pytest.mark.parametrize(("guard", "verdict"), [("True", "fail"), ("not book.exists()", "pass")])
def test_a_real_function_is_not_believed_about_its_key(lab, guard, verdict):
    lab.write(
        "tools.py",
        f"""
        import pathlib
        def save(ref):
            book = pathlib.Path("book")
            if {guard}:
                print(ref, file=book.open("a"))
        """,
    )
    judged = lab.one(
        one_node(lab, "save('A-17')", top="from tools import save")
        + "faults: {type: kill, at: 'db:applied'}\nservices:\n"
        "  db: {kind: function, target: 'tools:save', passthrough: true, idempotency_arg: ref}"
    )
    assert judged.trial.verdict == verdict


def test_an_unknown_form_of_allow_is_refused(run):
    with pytest.raises(UsageError, match="file:PATH, folder:PATH or program:NAME"):
        run("pass", "allow: 'directory:exports'")

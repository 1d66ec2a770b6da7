"""Servers named in CHAOS_POSTGRES_URL and CHAOS_REDIS_URL, and those that are not there."""

import dataclasses
import sys
from contextlib import ExitStack
from urllib.parse import quote

import psycopg
import pytest
import valkey

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.databases import Databases, local_servers
from graphchaos.databases.postgres import PostgresServer
from graphchaos.databases.redis import RedisServer
from graphchaos.history.redact import without_digests
from graphchaos.processes.ports import reserve_port
from support import one_node

PASSWORD = "p@ss/w%rd-hunter2"
KILL = 'faults: [{type: kill, at: "node:pack:start"}]'


@pytest.fixture
def databases(lab):
    """The lab, but with servers of its own, which it finds when a scenario first needs them."""
    lab.shared = dataclasses.replace(lab.shared, databases=Databases())
    yield lab.shared.databases
    lab.runner.run(lab.shared.databases.close())


@pytest.fixture
def postgres_url(users_postgres, monkeypatch):
    """A role that may create databases, and nothing more."""
    users_postgres.execute(f"CREATE ROLE tester LOGIN CREATEDB PASSWORD '{PASSWORD}'")
    url = f"postgresql://tester:{quote(PASSWORD, safe='')}@127.0.0.1:{users_postgres.info.port}"
    monkeypatch.setenv("CHAOS_POSTGRES_URL", f"{url}/postgres?sslmode=disable")
    yield url
    users_postgres.execute("DROP ROLE tester")  # Fails if it still owns anything.


def names(postgres):
    return {name for (name,) in postgres.execute("SELECT datname FROM pg_database")}


def url_of(lease):
    return lease.parts(lease.host, lease.port)["url"]


async def refusal(kind):
    databases = Databases()
    with pytest.raises(UsageError) as raised:
        await databases.prepare(kind)
    await databases.close()
    return str(raised.value)


def test_postgres_is_left_as_found(users_postgres, postgres_url, databases, shop):
    users_postgres.execute("CREATE DATABASE graphchaos_orders")
    before = names(users_postgres)

    judged = shop("noting", "checkpointer: postgres", "store: postgres", "durability: sync", KILL)

    assert judged["sync"].trial.verdict == "pass"
    assert names(users_postgres) == before
    assert users_postgres.execute("SELECT relname FROM pg_stat_user_tables").fetchall() == []


def test_kind_postgres_stays_in_its_own_database(users_postgres, postgres_url, databases, lab):
    before = names(users_postgres)
    body = """
    with psycopg.connect(os.environ["DB_URL"], dbname="postgres") as connection:
        connection.execute("create table made as select 1 as n")
    """
    graph = one_node(lab, body, top="import psycopg")

    judged = lab.one(f"{graph}services: {{db: {{kind: postgres}}}}")
    lab.runner.run(databases.close())

    assert (judged.trial.verdict, judged.trial.effects) == ("pass", {"db": 1})
    assert names(users_postgres) == before
    assert users_postgres.execute("SELECT relname FROM pg_stat_user_tables").fetchall() == []


def test_kind_postgres_refuses_what_reaches_the_whole_server(
    users_postgres, postgres_url, databases, lab
):
    body = 'psycopg.connect(os.environ["DB_URL"], autocommit=True).execute("create database mine")'
    graph = one_node(lab, body, top="import psycopg")
    lab.write("roles.sql", "select 1;\nDO $$ BEGIN CREATE ROLE app; END $$;")

    with pytest.raises(UsageError, match="the agent sent `create database`"):
        lab.one(f"{graph}services: {{db: {{kind: postgres}}}}")
    with pytest.raises(UsageError, match=r"roles\.sql:2: this could change your server"):
        lab.one(f"{graph}services: {{db: {{kind: postgres, setup: roles.sql}}}}")
    assert "mine" not in names(users_postgres)


def test_kind_redis_never_uses_the_users_server(users_redis, monkeypatch, databases, lab):
    url, client = users_redis
    monkeypatch.setenv("CHAOS_REDIS_URL", url)
    client.set("theirs", "kept")
    graph = one_node(lab, 'redis.from_url(os.environ["REDIS_URL"]).flushall()', top="import redis")

    assert lab.one(f"{graph}services: [redis]").trial.requests == {"redis": 1}
    assert client.get("theirs") == b"kept"


def test_redis_is_left_as_found(users_redis, monkeypatch, databases, shop):
    url, client = users_redis
    monkeypatch.setenv("CHAOS_REDIS_URL", url)
    client.set("checkpoint:{theirs}::1", "kept")

    judged = shop("builder", "checkpointer: valkey", "durability: sync", KILL)["sync"]

    assert judged.trial.verdict == "pass"
    assert client.info("commandstats")["cmdstat_lpush"]["calls"]
    assert client.keys() == [b"checkpoint:{theirs}::1"]


def test_the_password_is_never_saved(postgres_url, databases, shop, tmp_path):
    env = 'env: {WORD: "${checkpointer.password}"}'
    judged = shop("leaking", "checkpointer: postgres", "durability: sync", env)["sync"]
    saved = "".join(f.read_text() for f in tmp_path.glob("chaos-runs/**/*") if f.is_file())

    assert "cannot use postgresql://tester:[redacted]@" in without_digests(saved)
    assert "hunter2" not in saved + judged.trial.model_dump_json()


def test_a_run_removes_what_a_killed_run_left_and_spares_a_live_one(users_postgres, postgres_url):
    abandoned = "graphchaos_0123456789abcdef_7"
    with ExitStack() as first:
        live = PostgresServer(first).take().database
        users_postgres.execute(f"CREATE DATABASE {abandoned} OWNER tester")
        users_postgres.execute(f"CREATE DATABASE {abandoned}0")  # Another role's.
        with ExitStack() as second:
            other = PostgresServer(second).take().database
            assert {live, other, f"{abandoned}0"} <= names(users_postgres) - {abandoned}
            assert abandoned not in names(users_postgres)
        assert names(users_postgres) & {live, other} == {live}
    users_postgres.execute(f"DROP DATABASE {abandoned}0")


def test_a_database_goes_even_with_a_client_on_it(users_postgres, postgres_url):
    with ExitStack() as stack:
        server = PostgresServer(stack)
        lease = server.take()
        client = psycopg.connect(url_of(lease), autocommit=True)
        stack.callback(client.close)
        assert not server.was_used(lease, "")
        client.execute("CREATE TABLE notes ()")
        assert server.was_used(lease, "")

        server.give_back(lease, "")

        assert lease.database not in names(users_postgres)


def test_trials_on_our_own_redis_share_no_key():
    with ExitStack() as stack:
        server = RedisServer("valkey", stack)
        first, second = server.take(), server.take()
        stack.enter_context(valkey.from_url(url_of(first))).set("order:A-17", "paid")
        assert (server.was_used(first, "a"), server.was_used(second, "b")) == (True, False)

        server.give_back(first, "a")

        assert not server.was_used(server.take(), "c")


async def test_a_server_that_dies_is_our_failure(users_redis, monkeypatch):
    url, client = users_redis
    monkeypatch.setenv("CHAOS_REDIS_URL", url)
    databases = Databases()
    await databases.prepare("valkey")

    with pytest.raises(HarnessError, match="says nothing about the agent"):
        async with databases.lease("valkey", "thread"):
            client.shutdown(nosave=True)


async def test_redis_without_the_modules_suggests_valkey(users_redis, monkeypatch):
    url, client = users_redis
    if client.module_list():
        pytest.skip("this Redis has modules")
    monkeypatch.setenv("CHAOS_REDIS_URL", url)

    message = await refusal("redis")

    assert "no JSON or search module" in message
    assert "checkpointer: valkey" in message


@pytest.mark.parametrize(
    ("change", "cause"),
    [("NOCREATEDB", "tester needs CREATEDB"), ("PASSWORD 'other'", "authentication failed")],
)
async def test_a_role_that_will_not_do(users_postgres, postgres_url, change, cause):
    users_postgres.execute(f"ALTER ROLE tester {change}")

    assert cause in await refusal("postgres")


@pytest.mark.parametrize(
    ("kind", "url", "cause"),
    [
        ("postgres", "postgresql://me:hunter2@127.0.0.1:{port}/db", "refused"),
        ("postgres", "postgresql://me:a@hunter2@127.0.0.1:{port}/db", "percent-encoded"),
        ("postgres", "postgresql://me:1/hunter2@127.0.0.1:{port}/db", "percent-encoded"),
        ("postgres", "postgresql://me:%hunter2@127.0.0.1:{port}/db", "percent-encoded"),
        ("postgres", "postgresql+psycopg://me:hunter2@127.0.0.1:{port}/db", "should look like"),
        ("valkey", "redis://:hunter2@127.0.0.1:{port}", "refused"),
        ("valkey", "redis://:a/hunter2@127.0.0.1:{port}", "percent-encoded"),
        ("valkey", "rediss://:hunter2@127.0.0.1:{port}", "TLS"),
    ],
)
async def test_a_bad_url_is_named_and_not_quoted(monkeypatch, kind, url, cause):
    variable = "CHAOS_POSTGRES_URL" if kind == "postgres" else "CHAOS_REDIS_URL"
    with reserve_port() as port:
        monkeypatch.setenv(variable, url.format(port=port))
        message = await refusal(kind)

    assert message.startswith(variable)
    assert cause in message
    assert "hunter2" not in message


@pytest.mark.parametrize(("kind", "module"), [("postgres", "psycopg_pool"), ("valkey", "valkey")])
async def test_a_missing_extra_is_named(monkeypatch, kind, module):
    monkeypatch.setitem(sys.modules, module, None)

    advice = await refusal(kind)

    # We are on no package index, so the advice names what the extra holds.
    assert "pip install" in advice and "langgraph-checkpoint-" in advice
    assert "graphchaos[" not in advice


@pytest.mark.parametrize(("kind", "name"), [("postgres", "POSTGRES"), ("valkey", "REDIS")])
async def test_with_no_server_at_all_the_choices_are_listed(monkeypatch, tmp_path, kind, name):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(local_servers, "_POSTGRES_FOLDERS", ())
    monkeypatch.setitem(sys.modules, "testcontainers", None)

    message = await refusal(kind)

    assert f"CHAOS_{name}_URL" in message
    assert "testcontainers" in message

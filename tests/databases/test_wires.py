"""The parsers behind the relays."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphchaos.services.postgres import sql
from graphchaos.services.postgres import wire as postgres
from graphchaos.services.redis import wire as redis
from graphchaos.services.relayed import Malformed

CUTS = st.lists(st.integers(0, 200))


def fed(reader, data, cuts):
    edges = [0, *sorted(cuts), None]
    return [each for a, b in zip(edges, edges[1:], strict=False) for each in reader.feed(data[a:b])]  # noqa: RUF007


@given(
    st.lists(st.builds(postgres.PostgresMessage, st.sampled_from([b"Q", b"B"]), st.binary())), CUTS
)
def test_postgres_messages_survive_any_split(messages, cuts):
    greetings = [*postgres.ENCRYPTION_REQUESTS, b"\0\3\0\0user\0ann\0\0"]
    sent = [*(postgres.PostgresMessage(b"", body) for body in greetings), *messages]

    assert fed(postgres.MessageReader(from_client=True), b"".join(map(bytes, sent)), cuts) == sent


def encoded(value):
    if isinstance(value, list):
        return b"*%d\r\n" % len(value) + b"".join(map(encoded, value))
    return b"_\r\n" if value is None else b"$%d\r\n%s\r\n" % (len(value), value)


@given(st.lists(st.recursive(st.none() | st.binary(), st.lists, max_leaves=8)), CUTS)
def test_redis_replies_survive_any_split(values, cuts):
    frames = fed(redis.RespReader(from_client=False), b"".join(map(encoded, values)), cuts)

    assert frames == [(encoded(value), value) for value in values]


SCRAPS = [b"*", b"$", b"%", b"-1", b"1", b"2", b"\r\n", b"\n", b"a", b"\0\0\0", b"\x08", b"\xff"]


@given(st.lists(st.sampled_from(SCRAPS) | st.binary(max_size=3)).map(b"".join), CUTS, st.booleans())
def test_any_bytes_are_passed_on_unchanged_or_refused(data, cuts, from_client):
    with suppress(Malformed):
        frames = fed(redis.RespReader(from_client=from_client), data, cuts)
        assert data.startswith(b"".join(frame.raw for frame in frames))
        assert not from_client or all(type(w) is bytes for f in frames for w in f.value or ())
    with suppress(Malformed):
        messages = fed(postgres.MessageReader(from_client=from_client), data, cuts)
        assert data.startswith(b"".join(map(bytes, messages)))
    with suppress(Malformed):
        assert all(
            v is None or v in data
            for v in postgres.parameters(postgres.PostgresMessage(b"B", data))
        )


WORDS = ["'", '"', "$$", "/*", "*/", "--", "\n", ";", "(", ".", " ", "e", "\\", "update ", "copy "]


@given(st.lists(st.sampled_from([*WORDS, "é", "1", "$"])).map("".join))
def test_any_text_splits_into_statements(script):
    for statement in sql.statements(script):
        assert script.startswith(statement.text, statement.start)
        assert all(isinstance(name, str) for name in statement.targets(frozenset()))


@pytest.mark.parametrize(
    ("text", "targets"),
    [
        ("SELECT 'insert into a' /* /* x */ delete from b */ FROM c FOR NO KEY UPDATE", set()),
        ('INSERT INTO public."Odd" VALUES (1) ON CONFLICT (a) DO UPDATE SET b = 1', {"Odd"}),
        ("with gone as (delete from only s.a returning *) update b set n = $x$;$x$", {"s.a", "b"}),
        ("copy a to stdout", set()),
        ("copy (select 1 from a) to stdout", set()),
        ("select pay(1)", {sql.ANY_TABLE}),
        ("create table if not exists a (b int references c on update cascade)", set()),
    ],
)
def test_the_tables_that_a_statement_may_write(text, targets):
    (statement,) = sql.statements(text)

    assert statement.targets(frozenset({"pay"})) == targets

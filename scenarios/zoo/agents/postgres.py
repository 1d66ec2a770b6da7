"""The checkout on Postgres, with and without a way to reconnect."""

import os
from contextlib import contextmanager

from checkout import keyed, unkeyed
from langgraph.checkpoint.postgres import PostgresSaver
from psycopg import Connection
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool


@contextmanager
def one_connection():
    """One connection, and never another, as `PostgresSaver.from_conn_string` opens."""
    url = os.environ["CHECKPOINTER_URL"]
    with Connection.connect(url, autocommit=True, row_factory=dict_row) as connection:
        yield unkeyed.compile(checkpointer=PostgresSaver(connection))


@contextmanager
def checked_pool():
    with ConnectionPool(
        os.environ["CHECKPOINTER_URL"],
        min_size=1,
        max_size=2,
        kwargs={"autocommit": True, "row_factory": dict_row},
        check=ConnectionPool.check_connection,
    ) as pool:
        yield keyed.compile(checkpointer=PostgresSaver(pool))

"""Where the kernel offers nothing: keeps out the libraries whose connections pass the seal."""

from __future__ import annotations

import importlib.machinery
import os
import sys
from typing import Any

from graphchaos.formats import confines
from graphchaos.worker.base import patches
from graphchaos.worker.confinement.hooks import refuse
from graphchaos.worker.confinement.seal import Seal

_CLIENTS = frozenset(
    """MySQLdb _mysql_connector adbc_driver_manager confluent_kafka couchbase curl_cffi cx_Oracle
    glide grpc hf_transfer hf_xet ibm_db ldap mariadb obstore oracledb primp pycurl
    pygit2 pylibmc pymssql pyodbc rnet ssh2 temporalio zmq""".split()  # noqa: SIM905
)


def install(seal: Seal) -> None:
    sys.meta_path.insert(0, _NativeClientRefuser(seal))
    patches.when_imported("psycopg", lambda: _seal_psycopg(seal))
    patches.when_imported("psycopg2", lambda: _seal_psycopg2(seal))


class _NativeClientRefuser:
    def __init__(self, seal: Seal) -> None:
        self._seal = seal

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name) if name in _CLIENTS else None
        if spec is None or spec.loader is None:
            return None
        act, why = f"load the native client {name}", "this machine's kernel cannot confine"
        refusal = confines.refusal("the agent", act, why, confines.UNCONFINED)
        # It is refused when it is loaded, since libraries look for what they will never use.
        spec.loader.exec_module = lambda _: refuse(self._seal, refusal)
        return spec


def _check_postgres(seal: Seal, given: dict[str, Any]) -> None:
    """Its drivers say where they are going, so they may reach what the seal allows."""
    host = given.get("hostaddr") or given.get("host") or os.environ.get("PGHOST", "")
    port = given.get("port") or os.environ.get("PGPORT", 5432)
    if not host or not seal.lets_through(f"{host}:{port}"):
        seal.reporter.refused(address := f"{host or 'localhost'}:{port}")
        raise ConnectionRefusedError(f"graphchaos: {address} is not declared")


def _seal_psycopg(seal: Seal) -> None:
    psycopg = sys.modules["psycopg"]

    def checking(real: Any) -> Any:
        def connect(cls: type, /, conninfo: str = "", **options: Any) -> Any:
            _check_postgres(seal, psycopg.conninfo.conninfo_to_dict(conninfo) | options)
            return real(cls, conninfo, **options)

        return connect

    patches.wrap("psycopg:Connection.connect", checking)
    patches.wrap("psycopg:AsyncConnection.connect", checking)
    patches.patch("psycopg:connect", psycopg.Connection.connect)


def _seal_psycopg2(seal: Seal) -> None:
    def connect(dsn: str, *args: Any, **options: Any) -> Any:
        _check_postgres(seal, sys.modules["psycopg2"].extensions.parse_dsn(dsn))
        return real(dsn, *args, **options)

    real = patches.patch("psycopg2:_connect", connect)

"""Where the kernel offers nothing: keeps out the libraries whose connections pass the seal."""

from __future__ import annotations

import functools
import importlib.machinery
import os
import sys
from typing import Any

from graphchaos.worker.confinement.hooks import refuse_unguarded
from graphchaos.worker.probes import seal

_CLIENTS = frozenset(
    """MySQLdb _mysql_connector adbc_driver_manager confluent_kafka couchbase curl_cffi cx_Oracle
    glide grpc hf_transfer hf_xet ibm_db ldap mariadb obstore oracledb primp pycurl
    pygit2 pylibmc pymssql pyodbc rnet ssh2 temporalio zmq""".split()  # noqa: SIM905
)


@functools.cache
def install() -> None:
    sys.meta_path.insert(0, _Finder())
    for name in _SEALED.keys() & sys.modules.keys():
        _SEALED[name](sys.modules[name])


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _SEALED and name not in _CLIENTS:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name)
        if spec is None or spec.loader is None:
            return None
        run = spec.loader.exec_module

        # On loading and not on finding, since libraries look for what they will never use.
        def exec_module(module: Any) -> None:
            if name in _CLIENTS:
                refuse_unguarded(f"load the native client {name}")
            run(module)
            _SEALED[name](module)

        spec.loader.exec_module = exec_module
        return spec


def _check_postgres(given: dict[str, Any]) -> None:
    """Its drivers say where they are going, so they may reach what the seal allows."""
    host = given.get("hostaddr") or given.get("host") or os.environ.get("PGHOST", "")
    port = given.get("port") or os.environ.get("PGPORT", 5432)
    if not host or not seal.current.lets_through(f"{host}:{port}"):
        seal.current.refused(address := f"{host or 'localhost'}:{port}")
        raise ConnectionRefusedError(f"graphchaos: {address} is not declared")


def _seal_psycopg(psycopg: Any) -> None:
    def checking(real: Any) -> Any:
        def connect(cls: type, /, conninfo: str = "", **options: Any) -> Any:
            _check_postgres(psycopg.conninfo.conninfo_to_dict(conninfo) | options)
            return real(cls, conninfo, **options)

        return classmethod(connect)

    for kind in (psycopg.Connection, psycopg.AsyncConnection):
        kind.connect = checking(kind.connect.__func__)
    psycopg.connect = psycopg.Connection.connect


def _seal_psycopg2(psycopg2: Any) -> None:
    real = psycopg2._connect

    def connect(dsn: str, *args: Any, **options: Any) -> Any:
        _check_postgres(psycopg2.extensions.parse_dsn(dsn))
        return real(dsn, *args, **options)

    psycopg2._connect = connect


_SEALED = {"psycopg": _seal_psycopg, "psycopg2": _seal_psycopg2}

"""Makes Python's sockets, name lookups, TLS and `open` obey the seal."""

from __future__ import annotations

import _socket
import builtins
import errno
import importlib.machinery
import os
import re
import socket
import sys
from typing import Any

from graphchaos.worker.base import patches
from graphchaos.worker.confinement import logs, offspring
from graphchaos.worker.confinement.seal import Seal

_DOTENV = re.compile(r"\.env(\..+)?|.+\.env")


def install(seal: Seal) -> None:
    _guard(seal)
    _route_lookups(seal)
    _route_sockets(seal)
    _trust_declared_hosts(seal)
    _empty_dotenv(seal)
    sys.meta_path.insert(0, _NoNativeNetwork())
    offspring.install(seal)
    logs.install(seal)


def _guard(seal: Seal) -> None:
    """Python announces these however they are called. A hook can refuse, but not redirect."""

    def look_up(host: Any, port: Any = None, *_: Any) -> None:
        if host is not None:
            number = socket.getservbyname(port) if port in ("http", "https") else port
            seal.check_name(os.fsdecode(host), number)

    for event in ("connect", "sendto", "sendmsg"):
        seal.on_event[f"socket.{event}"] = lambda sock, address: seal.check(sock, address)
    seal.on_event["socket.getaddrinfo"] = seal.on_event["socket.gethostbyname"] = look_up

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event in seal.on_event:
            seal.on_event[event](*arguments)

    sys.addaudithook(hear)


def _route_lookups(seal: Seal) -> None:

    def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        return seal.lookup(real, host, port, *args, **kwargs)

    def gethostbyname(host: str) -> Any:
        return getaddrinfo(host, None, socket.AF_INET)[0][4][0]

    real = patches.patch("socket:getaddrinfo", getaddrinfo)
    patches.patch("socket:gethostbyname", gethostbyname)
    patches.patch("socket:gethostbyname_ex", lambda host: (host, [], [gethostbyname(host)]))


def _route_sockets(seal: Seal) -> None:
    def connect(sock: socket.socket, address: Any) -> None:
        seal.reporter.connect(sock, *seal.route(sock, address))

    def connect_ex(sock: socket.socket, address: Any) -> int:
        try:
            connect(sock, address)
        except OSError as error:
            return error.errno or errno.EAGAIN
        return 0

    def sendto(sock: socket.socket, *args: Any) -> int:
        routed: Any = (*args[:-1], seal.route(sock, args[-1])[0])
        return _socket.socket.sendto(sock, *routed)

    def sendmsg(sock: socket.socket, *args: Any) -> int:
        routed = (*args[:3], seal.route(sock, args[3])[0]) if args[3:] and args[3] else args
        return _socket.socket.sendmsg(sock, *routed)

    def bind(sock: socket.socket, address: Any) -> None:
        _socket.socket.bind(sock, address)
        seal.bound(sock)

    for method in (connect, connect_ex, sendto, sendmsg, bind):
        patches.patch(f"socket:socket.{method.__name__}", method)


class _NoNativeNetwork:
    """uvicorn and aiohttp pick up uvloop and aiodns by themselves, which would pass the seal."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "aiodns":
            raise ModuleNotFoundError(
                "graphchaos hides aiodns, which would look hosts up for real", name=name
            )
        if name == "uvloop" and importlib.machinery.PathFinder.find_spec(name):
            return importlib.machinery.ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: Any) -> None:
        return None

    def exec_module(self, uvloop: Any) -> None:
        import asyncio

        uvloop.run, uvloop.install = asyncio.run, lambda: None
        uvloop.Loop = uvloop.new_event_loop = asyncio.SelectorEventLoop
        uvloop.EventLoopPolicy = getattr(asyncio, "DefaultEventLoopPolicy", None)


def _trust_declared_hosts(seal: Seal) -> None:
    def trusting(create: Any) -> Any:
        def _create(cls: type, *args: Any, **kwargs: Any) -> Any:
            seal.trust(kwargs["context"], kwargs.get("server_hostname"))
            return create(cls, *args, **kwargs)

        return _create

    # Every wrap_socket and wrap_bio ends here, those of SSLContext's subclasses too.
    patches.wrap("ssl:SSLSocket._create", trusting)
    patches.wrap("ssl:SSLObject._create", trusting)


def _empty_dotenv(seal: Seal) -> None:
    def open_file(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if isinstance(file, str | bytes | os.PathLike) and set(mode) <= set("rbt"):
            by_dotenv = sys._getframe(1).f_globals.get("__name__") == "dotenv.main"
            named = _DOTENV.fullmatch(os.path.basename(os.fsdecode(file)))
            if (by_dotenv or named) and os.path.exists(file):
                file = os.devnull
        return seal.open_file(file, mode, *args, **kwargs)

    patches.patch("builtins:open", open_file)
    patches.patch("io:open", builtins.open)

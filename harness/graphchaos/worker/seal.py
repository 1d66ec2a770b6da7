"""Keeps Python code from reaching real services or real keys by accident. It is no sandbox.

Imports only the standard library: `boot/sitecustomize.py` loads it into other interpreters.
"""

from __future__ import annotations

import _socket
import builtins
import errno
import fnmatch
import io
import ipaddress
import os
import re
import socket
import ssl
import sys
from typing import Any

VARIABLE = "GRAPHCHAOS_SEAL"  # Names the settings file, for the agent's child processes.
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::", "")
_DOTENV = re.compile(r"\.env(\..+)?|.+\.env")


class Seal:
    """Subclasses learn of each connection and refusal."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._services: dict[str, int] = settings.get("services", {})  # Name → port.
        self._hosts: dict[str, str] = settings.get("hosts", {})  # name[:port] → service.
        self._allow: list[str] = settings.get("allow", [])
        self._authority: str | None = settings.get("authority")
        self._names: dict[str, str] = {}  # Address → the name that it was looked up by.
        self._stand_ins: dict[str, str] = {}
        self._bound: set[Any] = set()

    def refused(self, address: str) -> None:
        pass

    def connect(self, sock: socket.socket, address: Any, service: str | None) -> None:
        _socket.socket.connect(sock, address)

    def service_at(self, name: str, port: Any) -> str | None:
        """With no port, any service that has that name."""
        name = _canonical(name)
        if name == "localhost":
            for service, own_port in self._services.items():
                if own_port == port:
                    return service
        for pattern, service in self._hosts.items():
            host, _, only_port = pattern.partition(":")
            on_port = not port or only_port in ("", str(port))
            if on_port and fnmatch.fnmatchcase(name, _canonical(host)):
                return service
        return None

    def _allowed(self, name: str, port: Any) -> bool:
        name = _canonical(name)
        for entry in self._allow:
            host, _, only_port = entry.rpartition(":")
            on_port = not port or only_port in ("*", str(port))
            if on_port and fnmatch.fnmatchcase(name, _canonical(host.strip("[]"))):
                return True
        return name == "localhost" and port in self._bound

    def lookup(self, real: Any, host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        name = host.decode() if isinstance(host, bytes) else host
        if name is None or _is_address(name):
            return real(host, port, *args, **kwargs)
        number = socket.getservbyname(port) if port in ("http", "https") else port
        if _canonical(name) != "localhost" and self.service_at(name, number):
            # Still on loopback, so that native code which uses it reaches nothing real.
            index = len(self._stand_ins) + 1
            address = self._stand_ins.setdefault(name, f"127.88.{index // 250}.{index % 250 + 1}")
            self._names[address] = name
            return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, int(number or 0)))]
        if name.lower() not in (*_LOOPBACK, socket.gethostname().lower()) and not self._allowed(
            name, number
        ):
            self.refused(f"{name}:{number or '*'}")
            raise socket.gaierror(socket.EAI_NONAME, f"graphchaos: {name} is not declared")
        found = real("localhost" if name.endswith(".localhost") else host, port, *args, **kwargs)
        self._names.update({f"{entry[4][0]} {number}": name for entry in found})
        return found

    def route(self, sock: socket.socket, address: Any) -> tuple[Any, str | None]:
        """Where a connection to `address` really goes, and to which service."""
        if sock.family == socket.AF_UNIX:
            shown = os.fsdecode(address)
            if shown in self._allow or shown in self._bound:
                return address, None
        elif sock.family in (socket.AF_INET, socket.AF_INET6):
            host, port = os.fsdecode(address[0]), address[1]
            name = self._names.get(f"{host} {port}") or self._names.get(host, host)
            if service := self.service_at(name, port):
                loopback = "127.0.0.1" if sock.family == socket.AF_INET else "::ffff:127.0.0.1"
                return (loopback, self._services[service]), service
            if self._allowed(name, port) or self._allowed(host, port):
                return address, None
            shown = f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
        else:
            return address, None
        self.refused(shown)
        raise ConnectionRefusedError(errno.ECONNREFUSED, f"graphchaos: {shown} is not declared")

    def bound(self, sock: socket.socket) -> None:
        """The agent may talk to a listener of its own."""
        own = sock.getsockname()
        self._bound.add(own[1] if isinstance(own, tuple) else os.fsdecode(own))

    def trust(self, context: ssl.SSLContext, hostname: Any) -> None:
        """Even clients that bring their own bundle accept our certificate for a declared name."""
        if self._authority and hostname and self.service_at(os.fsdecode(hostname), None):
            ssl.SSLContext.load_verify_locations(context, cadata=self._authority)


def _canonical(name: str) -> str:
    name = name.lower().rstrip(".")
    return "localhost" if name in _LOOPBACK else name


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


current = Seal({})  # Replace it to change the rules; the patches stay.


def install() -> None:
    _seal_lookups()
    _seal_sockets()
    _trust_declared_hosts()
    _empty_dotenv()


def _seal_lookups() -> None:
    real = socket.getaddrinfo

    def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        return current.lookup(real, host, port, *args, **kwargs)

    def gethostbyname(host: str) -> Any:
        return getaddrinfo(host, None, socket.AF_INET)[0][4][0]

    socket.getaddrinfo = getaddrinfo
    socket.gethostbyname = gethostbyname
    socket.gethostbyname_ex = lambda host: (host, [], [gethostbyname(host)])


def _seal_sockets() -> None:
    def connect(sock: socket.socket, address: Any) -> None:
        current.connect(sock, *current.route(sock, address))

    def connect_ex(sock: socket.socket, address: Any) -> int:
        try:
            connect(sock, address)
        except OSError as error:
            return error.errno or errno.EAGAIN
        return 0

    def sendto(sock: socket.socket, *args: Any) -> int:
        routed: Any = (*args[:-1], current.route(sock, args[-1])[0])
        return _socket.socket.sendto(sock, *routed)

    def bind(sock: socket.socket, address: Any) -> None:
        _socket.socket.bind(sock, address)
        current.bound(sock)

    for method in (connect, connect_ex, sendto, bind):
        setattr(socket.socket, method.__name__, method)


def _trust_declared_hosts() -> None:
    def trusting(create: Any) -> Any:
        def _create(cls: type, *args: Any, **kwargs: Any) -> Any:
            current.trust(kwargs["context"], kwargs.get("server_hostname"))
            return create(cls, *args, **kwargs)

        return classmethod(_create)

    # Every wrap_socket and wrap_bio ends here, those of SSLContext's subclasses too.
    for kind in (ssl.SSLSocket, ssl.SSLObject):
        kind._create = trusting(kind._create.__func__)  # type: ignore[union-attr]


def _empty_dotenv() -> None:
    real = io.open

    class Open:
        """Not a function, which would become a method where a class stores `open`."""

        __name__ = __qualname__ = "open"

        def __call__(self, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
            if isinstance(file, str | bytes | os.PathLike) and set(mode) <= set("rbt"):
                by_dotenv = sys._getframe(1).f_globals.get("__name__") == "dotenv.main"
                named = _DOTENV.fullmatch(os.path.basename(os.fsdecode(file)))
                if (by_dotenv or named) and os.path.exists(file):
                    file = os.devnull
            return real(file, mode, *args, **kwargs)

    builtins.open = io.open = Open()

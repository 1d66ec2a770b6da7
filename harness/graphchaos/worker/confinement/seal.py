"""The seal's rules: which address leads to a fake, which is allowed, and which is refused.

The seal keeps Python code from reaching real services by accident. `seal_patches.py` applies it.
"""

from __future__ import annotations

import _socket
import errno
import io
import ipaddress
import os
import socket
import ssl
from collections.abc import Callable
from contextlib import closing
from typing import Any

from graphchaos.formats.confines import Confines
from graphchaos.formats.hosts import canonical, matches, plain_host, service_of_host
from graphchaos.worker.confinement.reporter import Reporter

VARIABLE = "GRAPHCHAOS_SEAL"  # Names the settings file, for the agent's child processes.
_DOORS = "\0graphchaos-"  # Where the harness takes the listeners of seccomp filters.
_INTERNET = (socket.AF_INET, socket.AF_INET6)


class Seal:
    def __init__(self) -> None:
        self.on_event: dict[str, Callable[..., None]] = {}  # By the name of an audit event.
        # Wrap this to reach the code that took its `open` as it was preloaded.
        self.open_file: Any = io.open
        self.our_scripts: set[str] = set()  # Shell lines that our own probes run.
        self.limits: Confines | None = None  # A fork's take the place of its template's.
        self.configure({}, Reporter())

    def configure(self, settings: dict[str, Any], reporter: Reporter) -> None:
        """Changes the rules. The patches stay."""
        self.reporter = reporter
        self._services: dict[str, int] = settings.get("services", {})  # Name → port.
        self._hosts: dict[str, str] = settings.get("hosts", {})  # name[:port] → service.
        self._allow: list[str] = settings.get("allow", [])
        self._authority: str | None = settings.get("authority")
        self.proxy_variables: dict[str, str] = settings.get("proxy", {})
        self._show_proxy_to_native_code()
        self._names: dict[str, str] = {}  # A stand-in address → the declared name.
        self._looked_up: dict[str, set[str]] = {}  # A real address → the names that led to it.
        self._stand_ins: dict[str, str] = {}
        self._bound: set[tuple[int, str, int]] = set()  # Socket type, host or path, and port.
        self._upkeep: set[tuple[str, ...]] = set()
        self.settings_file = os.environ.get(VARIABLE)

    def _show_proxy_to_native_code(self) -> None:
        """Python's clients read `os.environ`, and the seal follows them better with no proxy."""
        for name, value in self.proxy_variables.items():
            if os.environ.get(name) == value:  # This is a child, and was started with it.
                del os.environ[name]
            os.putenv(name, value)

    def note_upkeep(self, file: str, *tables: str) -> None:
        """The file, or these tables in it, is a log's or a saver's own."""
        if (file, *tables) not in self._upkeep:
            self._upkeep.add((file, *tables))
            self.reporter.note(upkeep=file, tables=tables or ["*"])

    def is_upkeep(self, file: str) -> bool:
        return (file,) in self._upkeep

    def service_at(self, name: str, port: Any) -> str | None:
        """With no port, any service that has that name."""
        name = canonical(name)
        if name == "localhost":
            for service, own_port in self._services.items():
                if own_port == port:
                    return service
        return service_of_host(self._hosts, name, port)

    def _allowed(self, name: str, port: Any) -> bool:
        name = canonical(name)
        for entry in self._allow:
            host, _, only_port = entry.rpartition(":")
            on_port = not port or only_port in ("*", str(port))
            if on_port and matches(name, canonical(host.strip("[]"))):
                return True
        return False

    def lets_through(self, address: str) -> bool:
        name, _, port = address.rpartition(":")
        return address in self._allow or (port.isdecimal() and self._allowed(name, port))

    def lookup(self, real: Any, host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        name = host.decode() if isinstance(host, bytes) else host
        if name is None or _is_address(name):
            return real(host, port, *args, **kwargs)
        number = socket.getservbyname(port) if port in ("http", "https") else port
        if canonical(name) != "localhost" and self.service_at(name, number):
            # Still on loopback, so that native code which uses it reaches nothing real.
            index = len(self._stand_ins) + 1
            address = self._stand_ins.setdefault(name, f"127.88.{index // 250}.{index % 250 + 1}")
            self._names[address] = name
            return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (address, int(number or 0)))]
        self.check_name(name, number)
        found = real("localhost" if name.endswith(".localhost") else host, port, *args, **kwargs)
        for entry in found:
            self._looked_up.setdefault(entry[4][0], set()).add(name)
        return found

    def check_name(self, name: str, port: Any) -> None:
        is_local = canonical(name) in ("localhost", socket.gethostname().lower())
        if not is_local and not _is_address(name) and not self._allowed(name, port):
            self.reporter.refused(f"{name}:{port or '*'}")
            raise socket.gaierror(socket.EAI_NONAME, f"graphchaos: {name} is not declared")

    def route(self, sock: socket.socket, address: Any) -> tuple[Any, str | None]:
        """Where a connection to `address` really goes, and to which service."""
        if sock.family not in _INTERNET:
            return address, None
        host, port = os.fsdecode(address[0]), address[1]
        name = self._names.get(host, host)
        if service := self.service_at(name, port):
            loopback = "127.0.0.1" if sock.family == socket.AF_INET else "::ffff:127.0.0.1"
            return (loopback, self._services[service]), service
        if _is_address(name) or canonical(name) == "localhost":
            return address, None
        # The socket would look a name up before `check` heard of it. And one that is faked on
        # another port was given a stand-in address.
        if not self._allowed(name, port):
            self._refuse(f"{name}:{port}")
        found = self._true_address(sock, name, port)
        self._looked_up.setdefault(found[0], set()).add(name)
        return found, None

    def check(self, sock: socket.socket, address: Any) -> None:
        """Raises unless the socket may really go there."""
        if address is None:  # It is connected already.
            return
        if sock.family == socket.AF_UNIX:
            path = os.fsdecode(bytes(address) if isinstance(address, bytearray) else address)
            is_declared = path in self._allow or path.startswith(_DOORS)
            if not is_declared and not self._is_own({(sock.type, _whole(path), 0)}):
                self._refuse(path)
        elif sock.family in _INTERNET:
            host, port = os.fsdecode(address[0]), address[1]
            aliases = sorted(self._looked_up.get(host, ()))
            is_local = canonical(host) == "localhost"
            if is_local and port in self._services.values():
                return
            if any(self._allowed(each, port) for each in (host, *aliases)):
                return
            if self._is_own({(sock.type, each, port) for each in _heard_by(host, sock.family)}):
                return
            # A client tries each address of localhost in turn, and its own listener has only one.
            if is_local and self._has_port(sock.type, port) and _is_vacant(sock, host, port):
                raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
            name = self._names.get(host) or (aliases[0] if aliases and not is_local else host)
            self._refuse(f"[{name}]:{port}" if ":" in name else f"{name}:{port}")

    def _refuse(self, shown: str) -> None:
        self.reporter.refused(shown)
        raise ConnectionRefusedError(errno.ECONNREFUSED, f"graphchaos: {shown} is not declared")

    def _true_address(self, sock: socket.socket, name: str, port: int) -> Any:
        name = "localhost" if name.endswith(".localhost") else name
        return _socket.getaddrinfo(name, port, sock.family)[0][4]

    def bound(self, sock: socket.socket) -> None:
        """Any of the agent's processes may talk to a listener of its own."""
        own = sock.getsockname()
        if sock.family == socket.AF_UNIX:
            places = [(_whole(os.fsdecode(own)), 0)]
        elif sock.family in _INTERNET:
            places = [(plain_host(own[0]), own[1])]
            if own[0] == "::" and not sock.getsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY):
                places.append(("0.0.0.0", own[1]))
        else:
            return
        for place in places:
            self._bound.add((sock.type, *place))
            self.reporter.note(bound=(sock.type, *place))

    def _is_own(self, listeners: set[tuple[int, str, int]]) -> bool:
        if not listeners & self._bound:
            notes = self.reporter.notes()
            self._bound.update(tuple(each["bound"]) for each in notes if "bound" in each)
        return bool(listeners & self._bound)

    def _has_port(self, kind: int, port: int) -> bool:
        return any((each[0], each[2]) == (kind, port) for each in self._bound.copy())

    def trust(self, context: ssl.SSLContext, hostname: Any) -> None:
        """Even clients that bring their own bundle accept our certificate for a declared name."""
        if self._authority and hostname and self.service_at(os.fsdecode(hostname), None):
            ssl.SSLContext.load_verify_locations(context, cadata=self._authority)


def _whole(path: str) -> str:
    return os.path.realpath(path) if path and path[0] != "\0" else path


def _heard_by(host: str, family: int) -> set[str]:
    """The addresses at which a listener would hear a connection to `host`."""
    host = plain_host(host)
    is_six = ":" in host or (family == socket.AF_INET6 and not _is_address(host))
    loopback, anywhere = ("::1", "::") if is_six else ("127.0.0.1", "0.0.0.0")
    if canonical(host) == "localhost":
        return {loopback, anywhere}
    return {host, anywhere} if host.startswith("127.") else {host}


def _is_vacant(like: socket.socket, host: str, port: int) -> bool:
    try:
        with closing(_socket.socket(like.family, like.type)) as probe:
            probe.bind((host, port))
    except OSError as error:
        return error.errno != errno.EADDRINUSE
    return True


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True

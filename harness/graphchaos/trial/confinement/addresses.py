"""Rules on a held call that would reach a socket."""

from __future__ import annotations

import errno
import fnmatch
import ipaddress
import os
import re
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from graphchaos.formats.confines import NATIVE_CLIENT, refusal
from graphchaos.trial.confinement.caller import CallingThread, SyscallAnswer

_LOCAL = "localhost"
_DNS_PORT = 53
# System libraries ask these for users, names and ids, and manage without them.
_OPTIONAL = re.compile(
    r"(/var)?/run/(nscd|uuidd|systemd/(userdb|resolve|journal))/.*|/var/lib/sss/.*"
)
_LARGEST_ADDRESS = 128
_MESSAGE_SIZE = 64  # Of struct mmsghdr.
_LISTENING = "0A"


class Undeclared(SyscallAnswer):
    def __init__(self, address: str) -> None:
        super().__init__(errno.ECONNREFUSED)
        self.address = address


def _canonical(host: str) -> str:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return _LOCAL if host.endswith(".localhost") else host.lower().rstrip(".")
    address = getattr(address, "ipv4_mapped", None) or address
    return (
        _LOCAL if address.is_unspecified or str(address) in ("127.0.0.1", "::1") else str(address)
    )


def _is_name(host: str) -> bool:
    return host != _LOCAL and not re.fullmatch(r"[0-9.*]*[0-9][0-9.*]*|.*:.*", host)


def holds_a_name(entry: str) -> bool:
    return not entry.startswith("/") and _is_name(_canonical(entry.rpartition(":")[0]))


def look_up(allow: tuple[str, ...]) -> list[tuple[str, str]]:
    """The name of each entry, with each of its addresses. It blocks."""
    found: list[tuple[str, str]] = []
    for entry in allow:
        host = _canonical(entry.rpartition(":")[0])
        if "*" not in host:
            with suppress(OSError, UnicodeError):
                found += [(host, str(each[4][0])) for each in socket.getaddrinfo(host, None)]
    return found


def destinations(name: str, caller: CallingThread) -> Iterator[bytes]:
    """The `sockaddr` of each place that the call names."""
    arguments = caller.arguments
    places = [(arguments[4], arguments[5]) if name == "sendto" else (arguments[1], arguments[2])]
    if name in ("sendmsg", "sendmmsg"):
        count = 1 if name == "sendmsg" else min(caller.integer(2), 1024)
        headers = (caller.read(arguments[1] + _MESSAGE_SIZE * n, 12) for n in range(count))
        places = [struct.unpack("QI", header) for header in headers]
    for address, size in places:
        if address and (size := min(size & 0xFFFFFFFF, _LARGEST_ADDRESS)) >= 2:
            yield caller.read(address, size)


def unix_path(caller: CallingThread, address: bytes) -> str | None:
    """An abstract name starts with @."""
    if struct.unpack_from("H", address)[0] != socket.AF_UNIX:
        return None
    if address[2:3] in (b"\0", b""):
        return "@" + os.fsdecode(address[3:])
    return caller.resolve(os.fsdecode(address[2:].partition(b"\0")[0]))


class AddressRules:
    def __init__(self, seal: dict[str, Any], known: list[tuple[str, str]], lookups: str) -> None:
        allow = [*seal["allow"], *(f"{_LOCAL}:{port}" for port in seal["services"].values())]
        self._paths = {os.path.realpath(entry) for entry in allow if entry.startswith("/")}
        pairs = (entry.rpartition(":") for entry in allow if not entry.startswith("/"))
        self._allow = [(_canonical(host), port) for host, _, port in pairs]
        self.known = known
        self._lookups = lookups
        self._own_sockets: set[str] = set()

    def bound(self, caller: CallingThread, path: str | None) -> None:
        """The agent may talk to a listener of its own."""
        self._own_sockets.add(caller.descriptor(caller.integer(0)))
        if path and not os.path.lexists(caller.seen(path)):
            self._paths.add(path)

    def check(self, caller: CallingThread, address: bytes, *, sends: bool) -> None:
        family = struct.unpack_from("H", address)[0]
        if path := unix_path(caller, address):
            self._check_path(caller, path)
        elif family in (socket.AF_INET, socket.AF_INET6):
            packed = address[4:8] if family == socket.AF_INET else address[8:24]
            host = _canonical(str(ipaddress.ip_address(packed)))
            self._check_host(caller, host, int.from_bytes(address[2:4]), sends=sends)
        elif family not in (socket.AF_UNSPEC, socket.AF_NETLINK):
            act = f"use a socket of family {family}"
            raise SyscallAnswer(errno.EACCES, refusal(caller.name, act, "cannot be confined"))

    def _check_path(self, caller: CallingThread, path: str) -> None:
        if path in self._paths:
            return
        if path.startswith("@"):
            act = f"reach the abstract socket {path}"
            raise SyscallAnswer(errno.ECONNREFUSED, refusal(caller.name, act, "is not its own"))
        raise SyscallAnswer(errno.ENOENT) if _OPTIONAL.fullmatch(path) else Undeclared(path)

    def _check_host(self, caller: CallingThread, host: str, port: int, *, sends: bool) -> None:
        if self._allowed(host, port) or any(self._allowed(n, port) for n in self._names_of(host)):
            return
        if port == _DNS_PORT:
            if any(_is_name(allowed) for allowed, _ in self._allow):
                return
            why, setting = f"means that {NATIVE_CLIENT}", 'allow: ["HOST:PORT"]'
            act = "look up a host"
            raise SyscallAnswer(errno.ECONNREFUSED, refusal(caller.name, act, why, setting))
        entry = f"/proc/{caller.thread}/fd/{caller.integer(0)}"
        is_udp = os.getxattr(entry, "system.sockprotoname").startswith(b"UDP")
        is_local = host == _LOCAL or host.startswith("127.")
        listeners = set(_listeners("udp" if is_udp else "tcp", port)) if is_local else set()
        if listeners and listeners <= self._own_sockets:
            return
        # To sort what it has found, getaddrinfo connects to each address and sends nothing.
        if is_udp and not sends and (port in (0, 65535) or (is_local and not listeners)):
            raise SyscallAnswer(errno.ECONNREFUSED)
        raise Undeclared(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")

    def _allowed(self, host: str, port: int) -> bool:
        return any(
            only_port in ("*", str(port)) and fnmatch.fnmatchcase(host, pattern)
            for pattern, only_port in self._allow
        )

    def _names_of(self, host: str) -> set[str]:
        pairs = list(self.known)
        with suppress(OSError), open(self._lookups, errors="replace") as file:
            pairs += [(name, address) for name, _, address in (n.partition(" ") for n in file)]
        return {_canonical(name) for name, address in pairs if _canonical(address.strip()) == host}


def _listeners(protocol: str, port: int) -> Iterator[str]:
    for table in (protocol, f"{protocol}6"):
        with suppress(FileNotFoundError), open(f"/proc/net/{table}") as file:
            for row in map(str.split, file):
                if row[1].endswith(f":{port:04X}") and (protocol == "udp" or row[3] == _LISTENING):
                    yield f"socket:[{row[9]}]"

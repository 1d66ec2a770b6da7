"""What the kinds of server have in common."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import quote

from graphchaos.common.errors import HarnessError

CALL_TIMEOUT_S = 30
CONNECT_TIMEOUT_S = 10


@dataclass(frozen=True)
class Lease:
    """One trial's own share of a server."""

    scheme: str
    host: str  # As in a URL: an IPv6 address has brackets.
    port: int
    user: str
    password: str = field(repr=False)
    database: str
    query: str = field(default="", repr=False)

    def parts(self, host: str, port: int) -> dict[str, str]:
        """url, host, port, user, password and database, for a client that connects there."""
        login = quote(self.user, safe="")
        if self.password:
            login += f":{quote(self.password, safe='')}"
        url = f"{self.scheme}://{login and f'{login}@'}{host}:{port}/{self.database}"
        return {
            "url": f"{url}?{self.query}" if self.query else url,
            "host": host.strip("[]"),
            "port": str(port),
            "user": self.user,
            "password": self.password,
            "database": self.database,
        }


class DatabaseServer(Protocol):
    is_users: bool  # We did not start it.

    def take(self, like: str = "") -> Lease:
        """`like` is a database to copy, where the server can."""

    def was_used(self, lease: Lease, thread: str) -> bool:
        """Whether the trial on `thread` has put anything there."""

    def give_back(self, lease: Lease, thread: str) -> None:
        """Removes what the trial on `thread` has left there."""


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def reason(error: BaseException, password: str) -> str:
    """A client's error in one line, without the password."""
    line = next(iter(str(error).strip().splitlines()), type(error).__name__)
    return line.replace(password, "[redacted]") if password else line


@contextmanager
def as_our_failure(name: str, errors: type[Exception], password: str) -> Iterator[None]:
    try:
        yield
    except (errors, OSError) as error:
        raise HarnessError(
            f"{name} failed: {reason(error, password)}. This says nothing about the agent."
        ) from None

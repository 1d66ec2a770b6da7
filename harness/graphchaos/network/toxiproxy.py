"""The one adapter to Toxiproxy, through toxiproxy-python."""

from __future__ import annotations

import functools
import socket
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import requests
import toxiproxy
import toxiproxy.api
from toxiproxy.exceptions import InvalidToxic, NotFound, ProxyExists

from graphchaos.common.errors import HarnessError, UsageError
from graphchaos.network.base import Network, ProxyLink, free_port
from graphchaos.processes.guard import Guarded
from graphchaos.processes.ports import LOOPBACK, refusing

_CALL_TIMEOUT_S = 30.0
_START_TIMEOUT_S = 15.0
_START_ATTEMPTS = 3


class _Transport(threading.local):
    """Takes the place of `requests` inside toxiproxy-python, for our calls alone.

    The library keeps one address for the whole process, sets no timeout, follows HTTP_PROXY and
    lets a 500 pass in silence.
    """

    address: str | None = None

    def __init__(self) -> None:
        self._session = requests.Session()
        self._session.trust_env = False

    def __getattr__(self, method: str) -> Any:
        return functools.partial(self._call, method) if self.address else getattr(requests, method)

    def _call(self, method: str, url: str, **options: Any) -> requests.Response:
        target = f"{self.address}{urlsplit(url).path}"
        response = self._session.request(method, target, timeout=_CALL_TIMEOUT_S, **options)
        if response.status_code not in (400, 404, 409):
            response.raise_for_status()
        return response


_TRANSPORT = toxiproxy.api.requests = _Transport()


class Toxiproxy(Network):
    """A server that is running already. Others may share it: we touch only our own proxies."""

    name = "toxiproxy"
    takes_link_faults = True

    def __init__(self, url: str) -> None:
        parts = urlsplit(url if "//" in url else f"http://{url}")
        try:
            self.address = f"{parts.scheme}://{parts.hostname}:{parts.port or 8474}"
        except ValueError as error:
            raise UsageError(f"TOXIPROXY_URL is not a URL: {error}") from None
        self._client = toxiproxy.Toxiproxy()
        self._check_path()

    @contextmanager
    def talking(self) -> Iterator[None]:
        _TRANSPORT.address = self.address
        try:
            yield
        except (OSError, KeyError, TypeError, InvalidToxic, NotFound, ProxyExists) as error:
            raise HarnessError(
                f"Toxiproxy at {self.address} failed ({type(error).__name__}). "
                "This says nothing about the agent."
            ) from error
        finally:
            _TRANSPORT.address = None

    def link(self, host: str, port: int, listen: int = 0) -> ProxyLink:
        with self.talking():
            name = f"graphchaos-{uuid.uuid4().hex}"
            return _Proxy(self, self._client.create(f"{host}:{port}", name, f"{LOOPBACK}:{listen}"))

    def _check_path(self) -> None:
        """A Toxiproxy that cannot reach us would make every agent look broken."""
        with socket.create_server((LOOPBACK, 0)) as listener:
            listener.settimeout(5)
            link = self.link(*listener.getsockname())
            try:
                with socket.create_connection((link.host, link.port), timeout=5):
                    listener.accept()[0].close()
            except OSError:
                raise HarnessError(
                    f"Toxiproxy at {self.address} does not share this machine's loopback. "
                    "Run it here, or in a container on the host's network."
                ) from None
            finally:
                link.close()


class LocalToxiproxy(Toxiproxy):
    """A server of our own, on a free loopback port."""

    def __init__(self, binary: str) -> None:
        for attempt in range(1, _START_ATTEMPTS + 1):
            port = free_port()
            self._server = Guarded([binary, "-host", LOOPBACK, "-port", str(port)])
            try:
                self._await_port(binary, port)
                # Given a taken port Toxiproxy keeps running, so only a real call proves it ours.
                super().__init__(f"http://{LOOPBACK}:{port}")
                return
            except BaseException as error:
                self._server.stop()
                if attempt == _START_ATTEMPTS or not isinstance(error, HarnessError):
                    raise

    def _await_port(self, binary: str, port: int) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while self._server.running and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
                return
            time.sleep(0.01)
        raise HarnessError(f"{binary} did not start. Try --network direct.")

    def close(self) -> None:
        self._server.stop()


class _Proxy(ProxyLink):
    def __init__(self, network: Toxiproxy, proxy: Any) -> None:
        super().__init__(LOOPBACK, int(proxy.listen.rpartition(":")[2]))
        self._network = network
        self._proxy = proxy
        self._cuts: set[str] = set()
        self._placeholder: socket.socket | None = None

    def check(self) -> None:
        with self._network.talking():
            self._proxy.toxics()

    def cut(self, name: str) -> None:
        if not self._cuts:
            with self._network.talking():
                self._proxy.disable()
                self._placeholder = refusing(self.host, self.port)
        self._cuts.add(name)

    def mend(self, name: str) -> None:
        self._cuts.discard(name)
        if not self._cuts:
            self._free_port()
            with self._network.talking():
                self._proxy.enable()

    def add_toxic(self, name: str, kind: str, stream: str, attributes: Mapping[str, int]) -> None:
        with self._network.talking():
            self._proxy.add_toxic(name=name, type=kind, stream=stream, attributes=dict(attributes))

    def remove_toxic(self, name: str) -> None:
        with self._network.talking():
            self._proxy.destroy_toxic(name)

    def close(self) -> None:
        """Raises if Toxiproxy died during the trial, which then must not be judged."""
        self._free_port()
        with self._network.talking():
            self._proxy.destroy()

    def _free_port(self) -> None:
        if self._placeholder:
            self._placeholder.close()
            self._placeholder = None

"""Leads to the fakes the clients that the seal cannot patch, such as curl and Rust's.

They are told of a proxy by the usual variables, and so name the host that they want.
"""

from __future__ import annotations

from collections.abc import Mapping

from graphchaos.formats.confines import NATIVE_CLIENT
from graphchaos.formats.hosts import names_a_proxy, service_of_host
from graphchaos.gate.forward_proxy import ForwardProxy
from graphchaos.network.base import ProxyLink
from graphchaos.processes.ports import LOOPBACK
from graphchaos.trial.state import TrialState


class NativeTraffic:
    def __init__(self, trial: TrialState, hosts: Mapping[str, str]) -> None:
        """`hosts` are as in the seal."""
        self._trial, self._hosts = trial, hosts
        self._proxy = ForwardProxy(self._link_to)
        self.address = f"{LOOPBACK}:{self._proxy.port}"
        # By service and process: the host that it first asked for, and when.
        self._callers: dict[tuple[str, int], tuple[str, float]] = {}

    @property
    def variables(self) -> dict[str, str]:
        """What is allowed, and what listens on this machine, is reached without the proxy."""
        scenario = self._trial.scenario
        if names_a_proxy(scenario.env):
            return {}
        allowed = (each.rpartition(":")[0] for each in scenario.addresses if each[0] != "/")
        direct = ["localhost", LOOPBACK, "::1", *(host.strip("*[]") or "*" for host in allowed)]
        return dict.fromkeys(("http_proxy", "https_proxy"), f"http://{self.address}") | (
            dict.fromkeys(("no_proxy", "NO_PROXY"), "*" if "*" in direct else ",".join(direct))
        )

    def _link_to(self, host: str, port: int) -> ProxyLink | None:
        trial = self._trial
        if (service := service_of_host(self._hosts, host, port)) not in trial.links:
            trial.undeclared(f"[{host}]:{port}" if ":" in host else f"{host}:{port}")
            return None
        self._callers.setdefault((service, trial.process_count), (host, trial.sequencer.now()))
        return trial.links[service]

    def silent_callers(self) -> list[tuple[str, float]]:
        """A client that distrusts our certificate, or needs HTTP/2, leaves without a request."""
        trial = self._trial
        served = {call.service for call in trial.calls.all if call.number is None}
        # A fault can keep a request from arriving too.
        faulted = {getattr(fault, "service", None) for fault in trial.faults}
        struck = {process.number for process in trial.processes if process.struck}
        return [
            caller
            for (service, process), caller in self._callers.items()
            if service not in served | faulted and process not in struck
        ]

    def doubt_silent_callers(self) -> None:
        for host, t in self.silent_callers():
            message = f"{NATIVE_CLIENT}: it connected to {host}, and sent the fake no request."
            why = "It may not trust SSL_CERT_FILE, or may need HTTP/2"
            if doubt := self._trial.doubt("confined", f"{message} {why}."):
                doubt.t = t

    def close(self) -> None:
        self._proxy.close()

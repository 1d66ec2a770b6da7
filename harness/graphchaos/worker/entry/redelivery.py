"""The worker's half of `redeliver`."""

from __future__ import annotations

from graphchaos.worker.probes.host import Host


def install(host: Host, turn: int | None) -> None:
    """`turn` is the one whose input comes twice at once. The harness sends any later copy."""

    def doubles() -> bool:
        if host.worker.channel.turn != turn:
            return False
        host.doubles = lambda: False
        host.fired()
        return True

    host.doubles = doubles

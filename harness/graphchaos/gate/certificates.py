"""A throwaway certificate authority. Its key stays in memory, and only our agents trust it."""

from __future__ import annotations

import ssl
from pathlib import Path


class Authority:
    def __init__(self, file: Path) -> None:
        import trustme

        self._ca = trustme.CA()
        self._contexts: dict[tuple[str, ...], ssl.SSLContext] = {}
        self.pem = self._ca.cert_pem.bytes().decode()
        file.write_text(self.pem)

    def serving(self, hosts: list[str]) -> ssl.SSLContext:
        names = tuple(sorted({"localhost", "127.0.0.1", *(host.split(":")[0] for host in hosts)}))
        if names not in self._contexts:
            context = self._contexts[names] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.set_alpn_protocols(["http/1.1"])
            self._ca.issue_cert(*names).configure_cert(context)
        return self._contexts[names]

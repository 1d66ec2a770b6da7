"""A throwaway certificate authority. Its key stays in memory, and only our agents trust it."""

from __future__ import annotations

import re
import ssl
from pathlib import Path
from typing import Any

import certifi

# What a certificate can hold. One name that it cannot must not spoil the others.
_NAME = re.compile(r"(\*\.)?([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.|$))+")
_MOST_CONTEXTS = 1000
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


def bundle_beside(authority_file: Path) -> Path:
    """The file that holds the public authorities as well as ours."""
    return authority_file.with_stem("bundle")


def _public_authorities() -> set[bytes]:
    files = filter(None, (ssl.get_default_verify_paths().cafile, certifi.where()))
    return {each for file in files for each in _CERTIFICATE.findall(Path(file).read_bytes())}


class Authority:
    def __init__(self, file: Path) -> None:
        import trustme

        self._ca = trustme.CA()
        self._contexts: dict[tuple[str, ...], ssl.SSLContext] = {}
        self.pem = self._ca.cert_pem.bytes().decode()
        file.write_text(self.pem)
        bundle_beside(file).write_bytes(b"\n".join([*_public_authorities(), self.pem.encode()]))

    def serving(self, hosts: list[str]) -> ssl.SSLContext:
        names = {"localhost", "127.0.0.1", *(host.split(":")[0] for host in hosts)}
        return self._context(tuple(sorted(filter(_NAME.fullmatch, names))))

    def _context(self, names: tuple[str, ...]) -> ssl.SSLContext:
        def fit_the_name(connection: Any, name: str | None, _: object) -> None:
            # A certificate's `*` is one label, and ours in `hosts` is any number.
            wildcard = "*." + (name or "").partition(".")[2]
            deep = name and name not in names and wildcard not in names
            if deep and _NAME.fullmatch(wildcard) and len(self._contexts) < _MOST_CONTEXTS:
                connection.context = self._context((wildcard,))

        if names not in self._contexts:
            context = self._contexts[names] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.set_alpn_protocols(["http/1.1"])
            context.num_tickets = 0  # No client here lives long enough to resume a session.
            context.sni_callback = fit_the_name
            self._ca.issue_cert(*names).configure_cert(context)
        return self._contexts[names]

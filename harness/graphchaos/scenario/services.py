"""The `services` section."""

from __future__ import annotations

import re
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
)

from graphchaos.formats.values import Invalid
from graphchaos.plugin.services import CHECKPOINTER
from graphchaos.scenario.plugged import AnyService

RESERVED = {CHECKPOINTER, "env", "interrupt"}


def url_variable(service: str) -> str:
    return f"{service.upper().replace('-', '_')}_URL"


def by_name(section: Any) -> Any:
    """`[payments, {crm: …}]`, `payments` and a mapping all become name → settings."""
    named: dict[Any, Any] = {}
    taken: set[str] = set()
    for item in section if isinstance(section, list | tuple) else [section]:
        if not isinstance(item, str | dict):
            raise Invalid(f"a service is a kind, or name: settings, not {item!r:.60}")
        for name, settings in (item if isinstance(item, dict) else {item: None}).items():
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", str(name)) or name in RESERVED:
                rule = f"letters, digits, _ and -, and not {', '.join(sorted(RESERVED))}"
                raise Invalid(f"'{name}' cannot name a service. Use {rule}.", name)
            if url_variable(str(name)) in taken:
                raise Invalid(f"service '{name}' is declared twice", name)
            taken.add(url_variable(str(name)))
            if settings is None or isinstance(settings, dict):
                settings = (settings or {}) | {"kind": (settings or {}).get("kind") or name}
            named[name] = settings
    return named


Services = Annotated[dict[str, AnyService], BeforeValidator(by_name)]

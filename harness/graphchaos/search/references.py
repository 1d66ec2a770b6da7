"""In a saved failure, each value that holds a secret becomes a reference to its scenario."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from graphchaos.common.errors import UsageError
from graphchaos.formats.values import PLACEHOLDER
from graphchaos.history.redact import REDACTED, Redactor
from graphchaos.plugin.faults import Fault
from graphchaos.scenario import Scenario, variables
from graphchaos.scenario.document import read_document
from graphchaos.scenario.extends import inherit, reference_to, value_at

# These hold only paths, and names that the scenario gives to services and checks.
_OUR_OWN = ("graph", "entry", "plugins", "root", "observe", "allow")


class SecretReferences:
    def __init__(self, scenario: Scenario, redactor: Redactor) -> None:
        self._scenario, self._redactor = scenario, redactor
        self.values: dict[str, Any] = {}  # What was left out, by its path in the scenario.

    def in_keys(self, keys: dict[str, Any]) -> dict[str, Any]:
        def replaced(key: str, value: Any) -> Any:
            if key in ("services", "expect") and isinstance(value, dict):
                # A service may be called `secrets`, and that makes no secret of its settings.
                return {name: self._replace(item, f"{key}.{name}") for name, item in value.items()}
            return value if key in _OUR_OWN else self._replace(value, key, key)

        return {key: replaced(key, value) for key, value in keys.items()}

    def in_faults(self, faults: Sequence[Fault]) -> list[Any]:
        own = self._scenario.faults
        places = (own.index(fault) if fault in own else len(own) for fault in faults)
        return [
            self._replace(fault.as_written(), f"faults.{place}")
            for fault, place in zip(faults, places, strict=True)
        ]

    def file(self) -> Path | None:
        """The file to extend: None if nothing was left out, or if the file lacks any of it."""
        if not (self.values and self._scenario.file):
            return None
        file = self._scenario.file.resolve()
        try:
            document = inherit(read_document(file), file.parent, depth=1)
        except UsageError:
            return None
        has_all = all(value_at(document, path) == value for path, value in self.values.items())
        return file if has_all else None

    def _replace(self, value: Any, path: str, name: str = "") -> Any:
        # A `${…}` names a secret without holding it, so it counts as redacted already.
        literal = variables.expand(value, lambda _: REDACTED)
        return self._where_changed(value, literal, self._redactor.data(literal, name), path)

    def _where_changed(self, value: Any, literal: Any, redacted: Any, path: str) -> Any:
        if literal == redacted or value == PLACEHOLDER:
            return value
        if isinstance(value, list):
            return [
                self._where_changed(item, literal[index], redacted[index], f"{path}.{index}")
                for index, item in enumerate(value)
            ]
        if isinstance(value, dict) and list(value) == list(redacted):
            return {
                key: self._where_changed(item, literal[key], redacted[key], f"{path}.{key}")
                for key, item in value.items()
            }
        self.values[path] = value
        return reference_to(path)

"""Finds the secrets that a scenario holds."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from graphchaos.history.redact import secrets_in
from graphchaos.history.secret_names import is_secret_field, is_secret_setting
from graphchaos.scenario import variables
from graphchaos.scenario.model import Scenario

_HOOK_ID = re.compile(r"https?://\S+/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_REFERENCE = re.compile(r"\$\{[^{}]*\}")
# The keys that hold the user's own values. In the rest, a name such as `token` is a service's.
_VALUES = {*variables.EXPANDED_KEYS, "description", "answers", "answer_script", "faults"}


def secrets_of(scenario: Scenario) -> Iterator[str]:
    """The values in a scenario that must not be saved."""
    stated = scenario.model_dump(include=_VALUES, exclude_unset=True)
    services = [
        service.model_dump(exclude={"target", "hosts"}, exclude_unset=True)
        for service in scenario.services.values()
    ]
    for value in secrets_in([stated, services, scenario.expect.literals]):
        yield from filter(None, _REFERENCE.split(value))
    # Elsewhere a UUID in a path is taken for an id. In a setting it is a webhook's secret.
    yield from (found for value in scenario.env.values() for found in _HOOK_ID.findall(value))
    expanded = {key: stated.get(key) for key in variables.EXPANDED_KEYS}
    for name, at in variables.references(expanded):
        value = os.environ.get(name.removeprefix("env."), "") if name.startswith("env.") else ""
        # What is taken from the environment is a secret, unless it is an input, short or a path.
        is_data = at[0] in ("input", "inputs") or len(value) < 8 or os.path.exists(value)
        is_named = is_secret_setting(name) or any(is_secret_field(str(key)) for key in at)
        yield from secrets_in(value)
        if value and (is_named or not is_data):
            yield value

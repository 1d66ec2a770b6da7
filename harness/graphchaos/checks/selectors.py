"""How a scenario names some of the effects: by service, by route, or by both."""

from __future__ import annotations

import fnmatch
import re
from typing import NamedTuple

from graphchaos.formats.values import Invalid
from graphchaos.history.events import Request

_FORM = re.compile(
    r"(?:(?P<service>[A-Za-z][\w-]*)(?:[\s:]+|$|(?=/)))??"
    r"(?:(?:(?P<method>(?i:GET|POST|PUT|PATCH|DELETE))\s+)?(?P<path>/\S*))?"
)


class Selector(NamedTuple):
    service: str | None
    method: str | None
    path: str | None

    @classmethod
    def parse(cls, text: str) -> Selector:
        found = _FORM.fullmatch(text.strip())
        if not found or not found[0]:
            raise Invalid(
                f"'{text}' is neither a service nor a route. Write crm, /tickets or "
                "crm POST /tickets."
            )
        return cls(found["service"], found["method"] and found["method"].upper(), found["path"])

    def selects(self, request: Request) -> bool:
        glob = re.sub(r"\{[^/{}]+\}", "*", self.path or "*")
        return (
            self.service in (None, request.service)
            and self.method in (None, request.method)
            and fnmatch.fnmatchcase(request.path, glob)
        )

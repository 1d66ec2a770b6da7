"""What a list request selects, under the many names that APIs give to paging and sorting."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from graphchaos_fakes.bodies import whole_number

Fields = Mapping[str, Any]

# Each of these is matched against a name as `plain` spells it.
_SIZE = re.compile(r"(page)?(limit|size)|perpage|max(results|items|records)?|top|take|count|first")
_OFFSET = re.compile(r"(page)?offset|skip|start(at|index)?")
_PAGE = re.compile(r"page(no|num|number|index)?")
_AFTER = re.compile(r"(starting|start|page)?after(id)?|sinceid|(page)?cursor")
_SORT = re.compile(r"(sort|order)(by|ing|field|key|order|dir|direction)?|dir|direction")
_SEARCH = re.compile(r"q|query|search|(search)?(term|text)|keywords?")
_NO_FILTER = re.compile(
    r"(include|exclude|expand|embed|with|show|fields|select|page|min|max).*"
    r"|.*(token|cursor|version|after|before|since|until|gte?|lte?)"
    r"|(api|access)?key|format|view|lang|locale|pretty|from|to|(start|end)(date|time)|"
)
_NEXT = re.compile(r"next(page)?(cursor|token|url|uri|link|offset)?|(end)?cursor|after|.*nextlink")
_MORE = re.compile(r"has(more|next)(pages?|results|items)?|more")
_TOTAL = re.compile(r"total(count|items|results|elements|size|records)?|count")
_PAGES = re.compile(r"totalpages|pages|pagecount|lastpage")
_LACKING = object()


@dataclass(frozen=True)
class ListingPage:
    items: Sequence[Fields]
    total: int | None  # None leaves an envelope's own figure.
    has_more: bool = False
    pages: int = 1


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def select(
    first: Sequence[Fields], made: Sequence[Fields], params: Iterable[tuple[str, str]]
) -> tuple[list[Fields], dict[str, str]]:
    """The first and the made items that pass the filters, and the parameters that are none."""
    wanted: dict[str, list[str]] = {}
    for name, value in params:
        if value:
            wanted.setdefault(name, []).append(value)
    found, controls = [*first, *made], {}
    for name, values in wanted.items():
        path = [part for part in re.split(r"[\[\].]", name.removeprefix("filter[")) if part]
        was_sent = _any_has(made, name, path)
        is_field = was_sent or _any_has(first, name, path)
        if _is_direction(name, values[-1]) or (not is_field and _is_control(plain(name))):
            controls[plain(name)] = values[-1]
        elif values != ["all"]:
            # The real service may fill in a field that the agent never sends, such as a status.
            excused = set() if was_sent else set(map(id, made))
            found = [i for i in found if id(i) in excused or _equals(_field(i, name, path), values)]
    words = _control(controls, _SEARCH).casefold().split()
    found = [i for i in found if all(word in _text(i).casefold() for word in words)]
    return _sorted(found, controls), controls


def paged(items: Sequence[Fields], controls: Mapping[str, str], id_field: str) -> ListingPage:
    size = whole_number(_control(controls, _SIZE)) or len(items) or 1
    start = whole_number(_control(controls, _OFFSET)) or 0
    start += size * ((whole_number(_control(controls, _PAGE)) or 1) - 1)
    ids = [str(item[id_field]) for item in items]
    if (after := _control(controls, _AFTER)) in ids:
        start += ids.index(after) + 1
    pages = math.ceil(len(items) / size) or 1
    return ListingPage(items[start : start + size], len(items), start + size < len(items), pages)


def without_size(controls: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in controls.items() if not _SIZE.fullmatch(name)}


def is_link_to_next(name: str) -> bool:
    return bool(_NEXT.fullmatch(plain(name)))


def links_to_next(envelope: Any) -> bool:
    return isinstance(envelope, dict) and any(
        is_link_to_next(name) or links_to_next(value) for name, value in envelope.items()
    )


def describing(envelope: Any, page: ListingPage) -> Any:
    """The envelope, with counts that are true of the page and no link to another."""
    if not isinstance(envelope, dict):
        return envelope
    told: dict[str, Any] = {}
    for name, value in envelope.items():
        if is_link_to_next(name):
            told[name] = None
        elif isinstance(value, dict):
            told[name] = describing(value, page)
        else:
            facts = ((_MORE, page.has_more), (_TOTAL, page.total), (_PAGES, page.pages))
            fact = next((fact for key, fact in facts if key.fullmatch(plain(name))), None)
            told[name] = value if fact is None or isinstance(value, list) else fact
    return told


def _is_control(name: str) -> bool:
    kinds = (_SIZE, _OFFSET, _PAGE, _AFTER, _SORT, _SEARCH, _NO_FILTER)
    return any(kind.fullmatch(name) for kind in kinds)


def _is_direction(name: str, value: str) -> bool:
    return bool(_SORT.fullmatch(plain(name))) and value.lower() in ("asc", "desc")


def _control(controls: Mapping[str, str], kind: re.Pattern[str]) -> str:
    return next((value for name, value in controls.items() if kind.fullmatch(name)), "")


def _any_has(items: Sequence[Fields], name: str, path: list[str]) -> bool:
    return any(_field(item, name, path) is not _LACKING for item in items)


def _field(item: Fields, name: str, path: list[str]) -> Any:
    if name in item or not path:
        return item.get(name, _LACKING)
    found: Any = item
    for part in path:
        found = found.get(part, _LACKING) if isinstance(found, Mapping) else _LACKING
    return found


def _equals(found: Any, values: list[str]) -> bool:
    if found is _LACKING:
        return False
    options = {*values, *(part for value in values for part in value.split(","))}
    return any(
        _text(each) in options or str(each) in options
        for each in (found if isinstance(found, list) else [found])
    )


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _sorted(items: list[Fields], controls: Mapping[str, str]) -> list[Fields]:
    """By the named field, and otherwise by age."""
    asked = " ".join(value for name, value in controls.items() if _SORT.fullmatch(name))
    words = re.findall(r"\w+", asked)
    name = next((word for word in words if any(word in item for item in items)), "")

    def rank(item: Fields) -> tuple[float, str]:
        value = item.get(name) if name else None
        return (value, "") if isinstance(value, int | float) else (math.inf, _text(value))

    descending = asked.startswith("-") or re.search(r"(?i)(?<![a-z])desc(ending)?\b", asked)
    return sorted(items, key=rank)[:: -1 if descending else 1]

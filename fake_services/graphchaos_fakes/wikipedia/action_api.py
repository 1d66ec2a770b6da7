"""`/w/api.php`: search and page properties."""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from typing import Any

from graphchaos_fakes.bodies import whole_number
from graphchaos_fakes.content import hit_count
from graphchaos_fakes.wikipedia.pages import Encyclopedia, Page, normalized

Json = dict[str, Any]
Params = dict[str, str]

_MAX_LIMIT = 500


class ApiError(Exception):
    def __init__(self, code: str, info: str) -> None:
        super().__init__(info)
        self.code = code


class NotServed(Exception):
    """A part of the real API that the fake lacks."""


def answer(pages: Encyclopedia, params: Params) -> Any:
    action = params.get("action", "")
    if action == "opensearch":
        query = _required(params, "search")
        hits = pages.search(query, 0, _number(params, "limit", 10))
        return [query, [hit.title for hit in hits], [""] * len(hits), [hit.url for hit in hits]]
    if params.get("format") != "json":
        raise NotServed("without format=json")
    if action == "query":
        return _query(pages, params)
    if action == "parse" and params.get("prop") == "sections":
        return _sections(pages, params)
    raise NotServed(f"with action={action}")


def _query(pages: Encyclopedia, params: Params) -> Json:
    for name, served in (("list", "search"), ("generator", "search"), ("meta", None)):
        if params.get(name, served) != served:
            raise NotServed(f"with {name}={params[name]}")
    result: Json = {"batchcomplete": True if _modern(params) else ""}
    query: Json = {}
    if "list" in params:
        query["search"] = [_hit(page) for page in _search(pages, params, "sr", result)]
        # The wikipedia package expects a suggestion in any searchinfo once it has asked for one.
        if "totalhits" in params.get("srinfo", "totalhits"):
            query["searchinfo"] = {"totalhits": hit_count(params["srsearch"])}
    if "generator" in params:
        hits = enumerate(_search(pages, params, "gsr", result), _number(params, "gsroffset", 0) + 1)
        entries = [_described(page, params) | {"index": rank} for rank, page in hits]
    else:
        entries = _named_pages(pages, params, query)
    if entries:
        keyed = {str(entry.get("pageid", -at)): entry for at, entry in enumerate(entries, 1)}
        query["pages"] = entries if _modern(params) else keyed
    return result | ({"query": query} if query else {})


def _search(pages: Encyclopedia, params: Params, prefix: str, result: Json) -> list[Page]:
    query = _required(params, f"{prefix}search")
    start = _number(params, f"{prefix}offset", 0)
    limit = max(_number(params, f"{prefix}limit", 10), 1)
    if start + limit < hit_count(query):
        result["continue"] = {f"{prefix}offset": start + limit, "continue": "-||"}
    return pages.search(query, start, limit)


def _named_pages(pages: Encyclopedia, params: Params, query: Json) -> list[Json]:
    entries = []
    for title in filter(None, params.get("titles", "").split("|")):
        if normalized(title) != title:
            query.setdefault("normalized", []).append({"from": title, "to": normalized(title)})
        page = pages.by_title(title)
        missing = {"ns": 0, "title": normalized(title), "missing": True if _modern(params) else ""}
        entries.append(_described(page, params) if page else missing)
    for page_id in filter(None, params.get("pageids", "").split("|")):
        number = _number({"pageids": page_id}, "pageids", 0)
        entries.append(_described(pages.by_id(number), params))
    return entries


def _sections(pages: Encyclopedia, params: Params) -> Json:
    if "pageid" in params:
        page: Page | None = pages.by_id(_number(params, "pageid", 0))
    elif "page" in params:
        page = pages.by_title(params["page"])
    else:
        # The wikipedia package sends `titles`, which this action ignores: it parses no text.
        return {"parse": {"title": "API", "sections": []}}
    if page is None:
        raise ApiError("missingtitle", "The page you specified doesn't exist.")
    sections = [{"toclevel": 1, "level": "2", "line": heading} for heading, _ in page.sections]
    return {"parse": {"title": page.title, "pageid": page.id, "sections": sections}}


def _hit(page: Page) -> Json:
    return {
        "ns": 0,
        "title": page.title,
        "pageid": page.id,
        "size": len(page.wikitext),
        "wordcount": len(page.wikitext.split()),
        "snippet": escape(page.text.summary),
        "timestamp": page.text.published,
    }


def _described(page: Page, params: Params) -> Json:
    entry: Json = {"pageid": page.id, "ns": 0, "title": page.title}
    for name in filter(None, params.get("prop", "").split("|")):
        if name not in _PROPERTIES:
            raise NotServed(f"with prop={name}")
        entry |= _PROPERTIES[name](page, params)
    return entry


def _info(page: Page, params: Params) -> Json:
    return {
        "contentmodel": "wikitext",
        "pagelanguage": "en",
        "touched": page.text.published,
        "lastrevid": page.revision,
        "length": len(page.wikitext),
        "fullurl": page.url,
        "canonicalurl": page.url,
        "displaytitle": page.title,
    }


def _extract(page: Page, params: Params) -> Json:
    plain = "explaintext" in params
    if not params.keys() & {"exintro", "exsentences", "exchars"}:
        return {"extract": page.wikitext if plain else page.html}
    text = page.text.summary
    if "exintro" not in params:
        text = " ".join((text, *page.text.paragraphs))
    if sentences := _number(params, "exsentences", 0):
        text = ". ".join(text.split(". ")[:sentences]).removesuffix(".") + "."
    if 0 < (chars := _number(params, "exchars", 0)) < len(text):
        text = text[:chars] + "..."
    return {"extract": text if plain else f"<p>{escape(text)}</p>"}


def _revisions(page: Page, params: Params) -> Json:
    revision: Json = {"revid": page.revision, "parentid": page.revision - 1}
    if "content" in params.get("rvprop", ""):
        text = page.html if "rvparse" in params else page.wikitext
        content = {"content" if _modern(params) else "*": text}
        revision |= {"slots": {"main": content}} if "rvslots" in params else content
    return {"revisions": [revision]}


_PROPERTIES: dict[str, Callable[[Page, Params], Json]] = {
    "info": _info,
    "extracts": _extract,
    "revisions": _revisions,
    "pageprops": lambda page, params: {},  # The wikipedia package reads any as a disambiguation.
    "links": lambda page, params: {
        "links": [{"ns": 0, "title": word.capitalize()} for word in page.text.keywords]
    },
    "categories": lambda page, params: {
        "categories": [{"ns": 14, "title": f"Category:{page.text.keywords[0].capitalize()}"}]
    },
    "extlinks": lambda page, params: {
        "extlinks": [{"url" if _modern(params) else "*": f"https://sources.example/{page.id}"}]
    },
}


def _modern(params: Params) -> bool:
    return params.get("formatversion") in ("2", "latest")


def _required(params: Params, name: str) -> str:
    if not normalized(params.get(name, "")):
        raise ApiError("missingparam", f'The "{name}" parameter must be set.')
    return params[name]


def _number(params: Params, name: str, default: int) -> int:
    value = params.get(name) or str(default)
    number = _MAX_LIMIT if value == "max" else whole_number(value)
    if number is None:
        raise ApiError("badinteger", f'Invalid value "{value}" for integer parameter "{name}".')
    return number

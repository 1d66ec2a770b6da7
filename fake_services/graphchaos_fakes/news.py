"""NewsAPI v2."""

from __future__ import annotations

from typing import Any

from graphchaos_fakes.base import Fake, Reply, Request
from graphchaos_fakes.bodies import query_params, whole_number
from graphchaos_fakes.content import SourceDocument, document, hit_count
from graphchaos_fakes.replies import json_reply, reason, retry_after_header, unserved

_SOURCES = ("daily-ledger", "evening-signal", "harbour-times", "northern-wire")
_MAX_PAGE_SIZE = 100
# Path: the default page size, and the parameters of which one must be given.
_SEARCHES = {
    "/v2/everything": (100, ("q", "qintitle", "sources", "domains")),
    "/v2/top-headlines": (20, ("q", "qintitle", "sources", "category", "country", "language")),
}
_ERRORS = {
    400: ("parameterInvalid", "A parameter of your request is not supported."),
    401: ("apiKeyInvalid", "Your API key is invalid or incorrect."),
    403: ("apiKeyDisabled", "Your API key has been disabled."),
    426: ("maximumResultsReached", "You have requested too many results."),
    429: ("rateLimited", "You have made too many requests recently."),
}


class News(Fake):
    hosts = ("newsapi.org",)

    def handle(self, request: Request) -> Reply:
        path = request.path.rstrip("/")
        if request.method == "GET" and path in _SEARCHES:
            params = {name.lower(): value for name, value in query_params(request).items()}
            return self._search(params, *_SEARCHES[path])
        if request.method == "GET" and path in ("/v2/sources", "/v2/top-headlines/sources"):
            return json_reply({"status": "ok", "sources": [_source(name) for name in _SOURCES]})
        return unserved(self.error(request, 404), "news", request)

    def only_reads(self, request: Request) -> bool:
        return True

    def error(self, request: Request, code: int, retry_after: float | None = None) -> Reply:
        name, message = _ERRORS.get(code, ("unexpectedError", f"{reason(code)}."))
        return _error(code, name, message, retry_after)

    def _search(self, params: dict[str, str], default_size: int, needs: tuple[str, ...]) -> Reply:
        topic = next((params[name] for name in needs if params.get(name)), None)
        if topic is None:
            return _error(400, "parametersMissing", f"Set one of: {', '.join(needs)}.")
        page = whole_number(params.get("page", "1"))
        size = whole_number(params.get("pagesize", str(default_size)))
        if not page or size is None or size > _MAX_PAGE_SIZE:
            message = f"page starts at 1, and pageSize is at most {_MAX_PAGE_SIZE}."
            return _error(400, "parameterInvalid", message)
        total = hit_count(topic)
        shown = range(total)[(page - 1) * size : page * size]
        articles = [_article(document(self.setup.seed, "news", topic, index)) for index in shown]
        return json_reply({"status": "ok", "totalResults": total, "articles": articles})


def _error(status: int, code: str, message: str, retry_after: float | None = None) -> Reply:
    body = {"status": "error", "code": code, "message": message}
    return json_reply(body, status, retry_after_header(retry_after))


def _source(source_id: str) -> dict[str, str]:
    return {
        "id": source_id,
        "name": source_id.replace("-", " ").title(),
        "description": "General news.",
        "url": f"https://{source_id}.example",
        "category": "general",
        "language": "en",
        "country": "us",
    }


def _article(story: SourceDocument) -> dict[str, Any]:
    source = _source(_SOURCES[story.number % len(_SOURCES)])
    return {
        "source": {"id": source["id"], "name": source["name"]},
        "author": story.authors[0],
        "title": story.title,
        "description": story.summary,
        "url": f"{source['url']}/{story.number}",
        "urlToImage": f"{source['url']}/{story.number}.jpg",
        "publishedAt": story.published,
        "content": story.paragraphs[0],
    }

"""Tavily's search and extract. Both are sent by POST, and both only read."""

from __future__ import annotations

from typing import Any

from graphchaos_fakes.base import Fake, Reply, Request
from graphchaos_fakes.bodies import json_object
from graphchaos_fakes.content import SourceDocument, document, finds_nothing, hit_count
from graphchaos_fakes.replies import fresh_id, json_reply, reason, retry_after_header, unserved

Json = dict[str, Any]

_USUAL_RESULTS, _MOST_RESULTS = 5, 20
_ERRORS = {
    401: "Unauthorized: missing or invalid API key.",
    429: "Your request has been blocked due to excessive requests.",
    432: "This request exceeds your plan's usage limit.",
    433: "This request exceeds the pay-as-you-go limit.",
}


class Tavily(Fake):
    hosts = ("api.tavily.com",)

    def environment(self, url: str) -> dict[str, str]:
        return {"TAVILY_API_KEY": "tvly-graphchaos-dummy-key"}

    def handle(self, request: Request) -> Reply:
        answer = {
            "/search": self._search,
            "/extract": self._extract,
            "/crawl": self._crawl,
            "/map": self._map,
        }.get(request.path.rstrip("/"))
        if answer is None or request.method != "POST":
            return unserved(self.error(request, 404), "tavily", request)
        return answer(json_object(request.body) or {})

    def only_reads(self, request: Request) -> bool:
        return True

    def error(self, request: Request, code: int, retry_after: float | None = None) -> Reply:
        return _error(code, _ERRORS.get(code, reason(code)), retry_after)

    def _search(self, body: Json) -> Reply:
        query, most = body.get("query"), body.get("max_results")
        most = _USUAL_RESULTS if most is None else most
        if not isinstance(query, str) or not query.strip():
            return _error(400, "Query is missing.")
        if not isinstance(most, int) or most < 0:
            return _error(400, "max_results must be a whole number.")
        count = min(most, _MOST_RESULTS, hit_count(query))
        pages = [document(self.setup.seed, "tavily", query, index) for index in range(count)]
        results = [_hit(page, rank, body) for rank, page in enumerate(pages)]
        images: list[Any] = [f"{hit['url']}.jpg" for hit in results if body.get("include_images")]
        if body.get("include_image_descriptions"):
            images = [{"url": url, "description": query} for url in images]
        answer = pages[0].summary if pages and body.get("include_answer") else None
        found = {"query": query, "answer": answer, "images": images, "results": results}
        return _success(found | {"follow_up_questions": None})

    def _extract(self, body: Json) -> Reply:
        urls = [body["urls"]] if isinstance(body.get("urls"), str) else body.get("urls")
        if not isinstance(urls, list) or not urls or not all(isinstance(u, str) for u in urls):
            return _error(400, "urls must be a URL or a list of URLs.")
        if len(urls) > _MOST_RESULTS:
            return _error(400, f"At most {_MOST_RESULTS} URLs are allowed.")
        pages = [(u, document(self.setup.seed, "tavily", u)) for u in urls if not finds_nothing(u)]
        results = [
            {"url": url, "title": page.title, "raw_content": _whole(page), "images": []}
            for url, page in pages
        ]
        failed = [{"url": u, "error": "Failed to fetch url"} for u in urls if finds_nothing(u)]
        return _success({"results": results, "failed_results": failed})

    def _crawl(self, body: Json) -> Reply:
        pages = ((url, document(self.setup.seed, "tavily", url)) for url in _site(body))
        results = [{"url": url, "raw_content": _whole(page)} for url, page in pages]
        return _success({"base_url": body.get("url"), "results": results})

    def _map(self, body: Json) -> Reply:
        return _success({"base_url": body.get("url"), "results": _site(body)})


def _site(body: Json) -> list[str]:
    return [f"{str(body.get('url')).rstrip('/')}{page}" for page in ("/", "/about", "/docs")]


def _hit(page: SourceDocument, rank: int, body: Json) -> Json:
    hit = {
        "title": page.title,
        "url": f"https://{page.keywords[0].lower()}.example/{page.number}",
        "content": page.summary,
        "score": round(0.95 - rank * 0.02, 2),
        "raw_content": _whole(page) if body.get("include_raw_content") else None,
    }
    return hit | ({"published_date": page.published} if body.get("topic") == "news" else {})


def _whole(page: SourceDocument) -> str:
    return "\n\n".join((page.summary, *page.paragraphs))


def _success(fields: Json) -> Reply:
    return json_reply(fields | {"response_time": 0.5, "request_id": fresh_id()})


def _error(status: int, message: str, retry_after: float | None = None) -> Reply:
    return json_reply({"detail": {"error": message}}, status, retry_after_header(retry_after))

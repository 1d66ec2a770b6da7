"""arXiv's Atom API."""

from __future__ import annotations

import re
from functools import lru_cache
from html import escape

from graphchaos_fakes.base import Fake, Reply, Request, Setup
from graphchaos_fakes.bodies import form_pairs, query_params, whole_number
from graphchaos_fakes.content import document, finds_nothing, hit_count
from graphchaos_fakes.replies import error_page, reason, retry_after_header, text_reply, unserved

_MAX_RESULTS = 30_000
_CATEGORIES = ("cs.AI", "cs.DC", "cs.LG", "quant-ph", "stat.ML")
_SORTS = {
    "sortBy": ("relevance", "lastUpdatedDate", "submittedDate"),
    "sortOrder": ("descending", "ascending"),
}
_QUERY_SYNTAX = re.compile(r'\b(?:all|ti|au|abs|co|jr|cat|rn|id):|\b(?:ANDNOT|AND|OR)\b|["()]')
_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")
_PAPER_ID = re.compile(r"(\d{4}\.\d{4,5}|[a-z-]+(\.[A-Z]{2})?/\d{7})(v\d+)?")
_NAMESPACES = (
    'xmlns="http://www.w3.org/2005/Atom" xmlns:arxiv="http://arxiv.org/schemas/atom" '
    'xmlns:opensearch="http://a9.com/-/spec/opensearch/1.1/"'
)


class Arxiv(Fake):
    hosts = ("export.arxiv.org", "arxiv.org")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._listed: dict[str, str] = {}  # So that an id from a search finds the same paper.

    def handle(self, request: Request) -> Reply:
        if request.method not in ("GET", "POST") or request.path.rstrip("/") != "/api/query":
            return unserved(self.error(request, 404), "arxiv", request)
        params = query_params(request) | dict(form_pairs(request))
        start = whole_number(params.get("start") or "0")
        size = whole_number(params.get("max_results") or "10")
        if start is None or size is None or size > _MAX_RESULTS:
            return _error_feed(f"start and max_results must be from 0 to {_MAX_RESULTS}")
        for name, allowed in _SORTS.items():
            if params.get(name, allowed[0]) not in allowed:
                return _error_feed(f"{name} must be in: {', '.join(allowed)}")
        ids = [one.strip() for one in params.get("id_list", "").split(",") if one.strip()]
        if bad := [one for one in ids if not (_PAPER_ID.fullmatch(one) or finds_nothing(one))]:
            return _error_feed(f"incorrect id format for {bad[0]}")
        if ids:
            entries = [self._by_id(one) for one in ids if not finds_nothing(one)]
        elif query := params.get("search_query", "").strip():
            entries = self._search(query)
            if params.get("sortOrder") == "ascending":
                entries.reverse()
        else:
            return _error_feed("either a search_query or an id_list must be given")
        return _feed(entries[start : start + size], len(entries), start, size)

    def error(self, request: Request, code: int, retry_after: float | None = None) -> Reply:
        headers = retry_after_header(retry_after)
        if code == 429:
            return text_reply("Rate exceeded.", code, headers)
        if code in (400, 500):
            return _error_feed(reason(code), code, headers)
        return error_page(code, "arXiv could not serve this request.", headers)

    def _search(self, query: str) -> list[str]:
        topic = " ".join(_QUERY_SYNTAX.sub(" ", query).split())
        papers = [_paper(self.setup.seed, topic, index) for index in range(hit_count(query))]
        self._listed.update(papers)
        return [entry for _, entry in papers]

    def _by_id(self, paper_id: str) -> str:
        bare = re.sub(r"v\d+$", "", paper_id)
        return self._listed.get(bare) or _paper(self.setup.seed, bare, 0, bare)[1]


@lru_cache(maxsize=4096)
def _paper(seed: int, topic: str, index: int, paper_id: str = "") -> tuple[str, str]:
    """A paper's id and its Atom entry."""
    paper = document(seed, "arxiv", topic, index)
    paper_id = paper_id or f"2506.{index:02d}{paper.number % 1000:03d}"
    category = _CATEGORIES[paper.number % len(_CATEGORIES)]
    authors = "".join(f"<author><name>{_xml(name)}</name></author>" for name in paper.authors)
    return paper_id, (
        f"<entry><id>http://arxiv.org/abs/{paper_id}v1</id>"
        f"<updated>{paper.published}</updated><published>{paper.published}</published>"
        f"<title>{_xml(paper.title)}</title><summary>{_xml(paper.summary)}</summary>{authors}"
        f'<link href="https://arxiv.org/abs/{paper_id}v1" rel="alternate" type="text/html"/>'
        f'<link title="pdf" href="https://arxiv.org/pdf/{paper_id}v1" rel="related" '
        f'type="application/pdf"/><arxiv:primary_category term="{category}"/>'
        f'<category term="{category}" scheme="http://arxiv.org/schemas/atom"/></entry>\n'
    )


def _feed(
    entries: list[str],
    total: int,
    start: int,
    size: int,
    status: int = 200,
    headers: dict[str, str] | None = None,
) -> Reply:
    feed = (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<feed {_NAMESPACES}>\n'
        "<id>https://arxiv.org/api/query</id><title>arXiv Query</title>"
        "<updated>2025-06-30T00:00:00Z</updated>"
        f"<opensearch:totalResults>{total}</opensearch:totalResults>"
        f"<opensearch:startIndex>{start}</opensearch:startIndex>"
        f"<opensearch:itemsPerPage>{size}</opensearch:itemsPerPage>\n{''.join(entries)}</feed>\n"
    )
    return text_reply(feed, status, headers, "application/atom+xml")


def _error_feed(message: str, status: int = 400, headers: dict[str, str] | None = None) -> Reply:
    entry = (
        "<entry><id>https://arxiv.org/api/errors#request</id><title>Error</title>"
        f"<summary>{_xml(message)}</summary><updated>2025-06-30T00:00:00Z</updated></entry>\n"
    )
    return _feed([entry], 1, 0, 1, status, headers)


def _xml(text: str) -> str:
    return escape(_NOT_IN_XML.sub(" ", text), quote=False)

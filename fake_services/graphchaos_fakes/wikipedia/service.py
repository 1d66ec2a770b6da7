"""Wikipedia's routes and errors."""

from __future__ import annotations

import re
from html import escape
from typing import Any
from urllib.parse import unquote

from graphchaos_fakes.base import Fake, Reply, Request, Setup
from graphchaos_fakes.bodies import form_pairs, query_params, whole_number
from graphchaos_fakes.replies import (
    error_page,
    json_reply,
    reason,
    retry_after_header,
    text_reply,
    unserved,
)
from graphchaos_fakes.wikipedia import action_api
from graphchaos_fakes.wikipedia.pages import Encyclopedia, Page

_ACTION_API = "/w/api.php"
_REST_SEARCHES = ("/w/rest.php/v1/search/page", "/w/rest.php/v1/search/title")
_REST_PAGE = re.compile(r"/w/rest\.php/v1/page/([^/]+)")
_REST_SUMMARY = re.compile(r"/api/rest_v1/page/summary/([^/]+)")
_MAX_REST_LIMIT = 100


class Wikipedia(Fake):
    hosts = ("*.wikipedia.org", "wikipedia.org")

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._pages = Encyclopedia(setup.seed)

    def handle(self, request: Request) -> Reply:
        if request.path == _ACTION_API and request.method in ("GET", "POST"):
            return self._action(request)
        if request.method == "GET":
            if request.path in _REST_SEARCHES:
                return self._rest_search(query_params(request))
            for route, render in ((_REST_PAGE, _source), (_REST_SUMMARY, _summary)):
                if match := route.fullmatch(request.path):
                    page = self._pages.by_title(unquote(match[1]))
                    return json_reply(render(page)) if page else _missing_title()
        return unserved(self.error(request, 404), "wikipedia", request)

    def only_reads(self, request: Request) -> bool:
        return request.method == "GET"

    def error(self, request: Request, code: int, retry_after: float | None = None) -> Reply:
        headers = retry_after_header(retry_after)
        if code == 429:
            return text_reply("You are making too many requests to the API.\n", code, headers)
        if code == 403:
            return text_reply("Please set a user-agent and respect our policy.\n", code, headers)
        if code <= 500 and request.path.startswith(("/w/rest.php/", "/api/rest_v1/")):
            return _rest_error(code, "rest-error", reason(code), headers)
        return error_page(code, "Wikimedia could not serve this request.", headers)

    def _action(self, request: Request) -> Reply:
        params = query_params(request) | dict(form_pairs(request))
        try:
            return json_reply(action_api.answer(self._pages, params))
        except action_api.NotServed as gap:
            return unserved(self.error(request, 404), "wikipedia", request, str(gap))
        except action_api.ApiError as error:
            # MediaWiki reports a bad parameter with status 200, and clients rely on that.
            body = {"error": {"code": error.code, "info": str(error)}}
            return json_reply(body, headers={"MediaWiki-API-Error": error.code})

    def _rest_search(self, params: dict[str, str]) -> Reply:
        limit = whole_number(params.get("limit", "50"))
        if not params.get("q", "").strip() or not limit or limit > _MAX_REST_LIMIT:
            message = f"q must be set, and limit must be from 1 to {_MAX_REST_LIMIT}."
            return _rest_error(400, "parameter-validation-failed", message, {})
        hits = self._pages.search(params["q"], 0, limit)
        return json_reply({"pages": [_search_result(page) for page in hits]})


def _rest_error(code: int, key: str, message: str, headers: dict[str, str]) -> Reply:
    body = {
        "httpCode": code,
        "httpReason": reason(code),
        "errorKey": key,
        "messageTranslations": {"en": message},
    }
    return json_reply(body, code, headers)


def _missing_title() -> Reply:
    return _rest_error(404, "rest-nonexistent-title", "The specified title does not exist.", {})


def _search_result(page: Page) -> dict[str, Any]:
    return {
        "id": page.id,
        "key": page.key,
        "title": page.title,
        "excerpt": escape(page.text.summary),
        "matched_title": None,
        "description": page.text.title,
        "thumbnail": None,
    }


def _source(page: Page) -> dict[str, Any]:
    return {
        "id": page.id,
        "key": page.key,
        "title": page.title,
        "latest": {"id": page.revision, "timestamp": page.text.published},
        "content_model": "wikitext",
        "license": {
            "url": "https://creativecommons.org/licenses/by-sa/4.0/",
            "title": "Creative Commons Attribution-Share Alike 4.0",
        },
        "source": page.wikitext,
    }


def _summary(page: Page) -> dict[str, Any]:
    return {
        "type": "standard",
        "title": page.title,
        "pageid": page.id,
        "description": page.text.title,
        "extract": page.text.summary,
        "content_urls": {"desktop": {"page": page.url}, "mobile": {"page": page.url}},
    }

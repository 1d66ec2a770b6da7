"""An encyclopedia that has a page for every title."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape
from urllib.parse import quote

from graphchaos_fakes.content import SourceDocument, document, finds_nothing, hit_count

_HEADINGS = ("History", "Applications")


@dataclass(frozen=True)
class Page:
    id: int
    title: str
    text: SourceDocument

    @property
    def key(self) -> str:
        return self.title.replace(" ", "_")

    @property
    def url(self) -> str:
        return f"https://en.wikipedia.org/wiki/{quote(self.key)}"

    @property
    def revision(self) -> int:
        return self.id * 100

    @property
    def sections(self) -> list[tuple[str, str]]:
        return list(zip(_HEADINGS, self.text.paragraphs, strict=True))

    @property
    def wikitext(self) -> str:
        sections = (f"\n\n\n== {heading} ==\n{body}" for heading, body in self.sections)
        return self.text.summary + "".join(sections)

    @property
    def html(self) -> str:
        sections = (f"\n<h2>{name}</h2>\n<p>{escape(body)}</p>" for name, body in self.sections)
        return f"<p>{escape(self.text.summary)}</p>{''.join(sections)}"


class Encyclopedia:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._served: dict[int, Page] = {}  # So that an id from a search finds the same page.

    def by_title(self, title: str) -> Page | None:
        return None if finds_nothing(title) or not normalized(title) else self._page(title)

    def by_id(self, page_id: int) -> Page:
        title = f"Article {page_id}"
        return self._served.get(page_id) or Page(page_id, title, self._text(title))

    def search(self, query: str, start: int, limit: int) -> list[Page]:
        """The first hit is the page named by the query, as clients that auto-suggest expect."""
        return [
            self._page(self._text(query, index).title if index else query)
            for index in range(hit_count(query))[start : start + limit]
        ]

    def _page(self, title: str) -> Page:
        title = normalized(title)
        text = self._text(title)
        return self._served.setdefault(text.number, Page(text.number, title, text))

    def _text(self, topic: str, index: int = 0) -> SourceDocument:
        return document(self._seed, "wikipedia", topic, index)


def normalized(title: str) -> str:
    # A bar separates titles in a request, so no title may hold one.
    title = " ".join(title.replace("_", " ").replace("|", " ").split())
    return title[:1].upper() + title[1:]

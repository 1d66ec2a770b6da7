"""Wikipedia, arXiv and news, through their real clients."""

import json
import sys

import arxiv
import pytest
import requests
import wikipedia
import wikipediaapi
from newsapi import NewsApiClient, const
from newsapi.newsapi_exception import NewsAPIException


@pytest.fixture
def wiki(serve, monkeypatch):
    served = serve("wikipedia")
    url = f"{served.url}/w/api.php"
    monkeypatch.setattr(sys.modules["wikipedia.wikipedia"], "API_URL", url)
    base = sys.modules["wikipediaapi._http_client.base_http_client"].BaseHTTPClient
    monkeypatch.setattr(base, "_build_url", staticmethod(lambda language: url))
    for cached in (wikipedia.search, wikipedia.suggest, wikipedia.summary):
        cached.clear_cache()
    return served


@pytest.fixture
def wiki_api(wiki):
    return wikipediaapi.Wikipedia("graphchaos tests", max_retries=0)


@pytest.fixture
def papers(serve):
    served = serve("arxiv")
    served.client = arxiv.Client(page_size=12, delay_seconds=0, num_retries=0)
    served.client.query_url_format = served.url + "/api/query?{}"
    return served


@pytest.fixture
def news(serve, monkeypatch):
    served = serve("news")
    for name in ("EVERYTHING_URL", "TOP_HEADLINES_URL", "SOURCES_URL"):
        url = getattr(const, name).replace("https://newsapi.org", served.url)
        monkeypatch.setattr(const, name, url)
    served.client = NewsApiClient("any")
    return served


def test_wikipedia_searches_and_reads(wiki):
    titles = wikipedia.search("café culture", results=3)
    assert len(set(titles)) == 3
    assert all("afé culture" in title for title in titles)
    page = wikipedia.page(titles[1])
    assert page.title == titles[1]
    assert page.content.startswith(page.summary)
    assert page.section("History") in page.html()
    assert page.links and page.categories and page.references
    assert page.sections == []
    outline = wiki.send("GET", "/w/api.php?action=parse&format=json&prop=sections&page=Tides")
    assert json.loads(outline.body)["parse"]["sections"][0]["line"] == "History"
    assert wikipedia.page(pageid=page.pageid).title == page.title
    assert wikipedia.summary("tides", sentences=1).count(".") == 1


def test_wikipedia_finds_nothing(wiki):
    assert wikipedia.search("nonexistent thing") == []
    with pytest.raises(wikipedia.PageError):
        wikipedia.page("Nonexistent thing", auto_suggest=False)


@pytest.mark.parametrize("code", [429, 503])
def test_wikipedia_chokes_on_error_pages(wiki, code):
    wiki.fail_with = code
    with pytest.raises(requests.JSONDecodeError):
        wikipedia.search("tides")


def test_wikipedia_api_searches_and_reads(wiki_api):
    found = wiki_api.search("tides", limit=4)
    assert (len(found.pages), found.totalhits) == (4, 30)
    page = wiki_api.page("ocean_tides")
    assert page.exists()
    assert "Ocean tides" in page.summary
    assert [section.title for section in page.sections] == ["History", "Applications"]
    assert page.fullurl.endswith("/wiki/Ocean_tides")
    assert page.links and page.categories
    assert not wiki_api.page("Nonexistent thing").exists()


@pytest.mark.parametrize(
    ("code", "raised"), [(429, wikipediaapi.WikiRateLimitError), (503, wikipediaapi.WikiHttpError)]
)
def test_wikipedia_api_raises_its_own_errors(wiki, wiki_api, code, raised):
    wiki.fail_with = code
    with pytest.raises(raised):
        wiki_api.page("Tides").exists()


def test_wikipedia_search_continues_to_its_end(service):
    wiki, titles, more = service("wikipedia"), [], {}
    while more is not None:
        search = {"action": "query", "format": "json", "list": "search", "srsearch": "tides"}
        result = json.loads(wiki.send("POST", "/w/api.php", form=search | more).body)
        titles += [hit["title"] for hit in result["query"]["search"]]
        more = result.get("continue")
    assert len(set(titles)) == len(titles) == 30


def test_wikipedia_generates_pages_from_a_search(service):
    query = "action=query&format=json&formatversion=2&generator=search&gsrsearch=tides"
    reply = service("wikipedia").send("GET", f"/w/api.php?{query}&gsrlimit=2&prop=extracts")
    pages = json.loads(reply.body)["query"]["pages"]
    assert [page["index"] for page in pages if "ides" in page["extract"]] == [1, 2]


def test_wikipedia_tells_a_bad_parameter_from_a_gap(service):
    wiki = service("wikipedia")
    bad = wiki.send("GET", "/w/api.php?action=query&format=json&list=search")
    assert (json.loads(bad.body)["error"]["code"], bad.unhandled) == ("missingparam", None)
    gap = wiki.send("GET", "/w/api.php?action=query&format=json&list=geosearch")
    assert "list=geosearch" in gap.unhandled


def test_wikipedia_rest_routes_agree(service):
    wiki = service("wikipedia")

    def get(target):
        return json.loads(wiki.send("GET", target).body)

    hit = get("/w/rest.php/v1/search/page?q=tides&limit=2")["pages"][1]
    summary = get(f"/api/rest_v1/page/summary/{hit['key']}")
    assert summary["pageid"] == hit["id"]
    assert summary["extract"] in get(f"/w/rest.php/v1/page/{hit['key']}")["source"]
    assert get("/w/rest.php/v1/page/Nonexistent")["httpCode"] == 404
    assert get("/w/rest.php/v1/search/page")["httpCode"] == 400


def test_arxiv_pages_through_a_search(papers):
    found = list(papers.client.results(arxiv.Search('ti:"R&D <tides>"', max_results=None)))
    assert len({paper.get_short_id() for paper in found}) == 30
    assert len(papers.replies) == 3
    assert all("R&D <tides>" in paper.title and paper.authors and paper.pdf_url for paper in found)
    [again] = papers.client.results(arxiv.Search(id_list=[found[4].get_short_id()]))
    assert again.title == found[4].title


def test_arxiv_finds_nothing(papers):
    assert list(papers.client.results(arxiv.Search("nonexistent"))) == []


@pytest.mark.parametrize(("code", "status"), [(429, 429), (503, 503), (None, 400)])
def test_arxiv_raises_its_own_errors(papers, code, status):
    papers.fail_with = code
    with pytest.raises(arxiv.HTTPError) as raised:
        list(papers.client.results(arxiv.Search(id_list=["not an id"])))
    assert raised.value.status == status


def test_news_pages_through_a_search(news):
    pages = [news.client.get_everything(q="tides", page=n, page_size=20) for n in (1, 2, 3)]
    assert [len(page["articles"]) for page in pages] == [20, 10, 0]
    assert "tides" in pages[0]["articles"][0]["title"]
    assert news.client.get_everything(q="nonexistent")["totalResults"] == 0
    assert news.client.get_top_headlines()["articles"]
    assert news.client.get_sources()["sources"]


@pytest.mark.parametrize(
    ("code", "name"), [(429, "rateLimited"), (503, "unexpectedError"), (None, "parametersMissing")]
)
def test_news_raises_its_own_errors(news, code, name):
    news.fail_with = code
    with pytest.raises(NewsAPIException) as raised:
        news.client.get_everything()
    assert raised.value.get_code() == name


@pytest.mark.parametrize(
    ("kind", "search"),
    [
        ("wikipedia", "/w/rest.php/v1/search/page?q="),
        ("arxiv", "/api/query?search_query="),
        ("news", "/v2/everything?q="),
    ],
)
def test_content_depends_on_the_seed_and_the_query(service, kind, search):
    def body(seed, query):
        return service(kind, seed=seed).send("GET", search + query).body

    assert body(1, "tides") == body(1, "tides") != body(2, "tides")
    assert body(1, "tides").replace(b"tides", b"waves") != body(1, "waves")

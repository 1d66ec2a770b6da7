"""How to ask each service, and how to read its reply. A parser raises on a body it cannot trust."""

import os
from typing import Any
from xml.etree import ElementTree

import httpx

WIKIPEDIA_URL = os.environ.get("WIKIPEDIA_URL", "https://en.wikipedia.org")
ARXIV_URL = os.environ.get("ARXIV_URL", "https://export.arxiv.org")
NEWS_URL = os.environ.get("NEWS_URL", "https://newsapi.org")
OPENAI_URL = os.environ.get("OPENAI_URL", "https://api.openai.com")
MAIL_URL = os.environ.get("MAIL_URL", "https://api.sendgrid.com")
HITS = 3
ATOM = "{http://www.w3.org/2005/Atom}"
USER_AGENT = {"User-Agent": "research-assistant/1.0"}

Hit = dict[str, str]


def bearer(variable: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {os.environ.get(variable, 'unset')}"}


def ask_wikipedia(question: str) -> httpx.Request:
    params = {"action": "query", "format": "json", "list": "search"}
    params |= {"srsearch": question, "srlimit": str(HITS)}
    return httpx.Request("GET", f"{WIKIPEDIA_URL}/w/api.php", params=params, headers=USER_AGENT)


def read_wikipedia(response: httpx.Response) -> list[Hit]:
    # MediaWiki sends its errors with status 200. They have no "query".
    pages = response.json()["query"]["search"]
    return [{"title": page["title"], "text": page["snippet"]} for page in pages]


def ask_arxiv(question: str) -> httpx.Request:
    params = {"search_query": f"all:{question}", "max_results": str(HITS)}
    return httpx.Request("GET", f"{ARXIV_URL}/api/query", params=params, headers=USER_AGENT)


def read_arxiv(response: httpx.Response) -> list[Hit]:
    feed = ElementTree.fromstring(response.content)
    entries = feed.findall(f"{ATOM}entry")
    # An error page or an error feed must not pass for "no papers".
    if feed.tag != f"{ATOM}feed" or any(e.find(f"{ATOM}published") is None for e in entries):
        raise ValueError("not a feed of papers")
    return [
        {"title": entry.findtext(f"{ATOM}title", ""), "text": entry.findtext(f"{ATOM}summary", "")}
        for entry in entries
    ]


def ask_news(question: str) -> httpx.Request:
    params = {"q": question, "pageSize": str(HITS)}
    headers = USER_AGENT | {"X-Api-Key": os.environ.get("NEWS_API_KEY", "unset")}
    return httpx.Request("GET", f"{NEWS_URL}/v2/everything", params=params, headers=headers)


def read_news(response: httpx.Response) -> list[Hit]:
    articles = response.json()["articles"]
    return [{"title": each["title"], "text": each["description"] or ""} for each in articles]


SOURCES = {
    "wikipedia": (ask_wikipedia, read_wikipedia),
    "arxiv": (ask_arxiv, read_arxiv),
    "news": (ask_news, read_news),
}


def ask_model(model: str, instructions: str, prompt: str) -> httpx.Request:
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": prompt}]
    return httpx.Request(
        "POST",
        f"{OPENAI_URL}/v1/chat/completions",
        headers=bearer("OPENAI_API_KEY"),
        json={"model": model, "messages": messages},
    )


def read_model(response: httpx.Response) -> str:
    text = response.json()["choices"][0]["message"]["content"]
    if not text:
        raise ValueError("the model wrote nothing")
    return str(text)


def ask_mail(recipient: str, subject: str, text: str) -> httpx.Request:
    mail: dict[str, Any] = {
        "personalizations": [{"to": [{"email": recipient}]}],
        "from": {"email": "assistant@example.com"},
        "subject": subject,
        "content": [{"type": "text/plain", "value": text}],
    }
    headers = bearer("SENDGRID_API_KEY")
    return httpx.Request("POST", f"{MAIL_URL}/v3/mail/send", headers=headers, json=mail)

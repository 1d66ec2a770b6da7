"""The assistant's steps, free of I/O: each prepares a call, or turns one into a state update."""

from typing import Annotated, Any, TypedDict

from . import breaker, services
from .calls import Call
from .services import SOURCES, Hit
from .settings import Settings

CACHED_QUESTIONS = 20
LOGGED_ERRORS = 100
INSTRUCTIONS = "Answer the question from the notes alone. Say so where they do not cover it."
NOTHING_FOUND = "I found nothing that answers this, and will not guess. Please try again later."
NO_SUMMARY = "I could not write a summary. These are the titles that I found:"


def by_source(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    return old | new


def append_errors(old: list[Any], new: list[Any]) -> list[Any]:
    return (old + new)[-LOGGED_ERRORS:]


class Result(TypedDict):
    origin: str  # live, cache or nothing
    hits: list[Hit]


class Research(TypedDict, total=False):
    question: str
    results: Annotated[dict[str, Result], by_source]
    notes: list[Hit]
    used: list[str]
    missing: list[str]
    answer: str
    mailed: bool
    # These three carry over from one question to the next.
    breakers: Annotated[dict[str, breaker.Breaker], by_source]
    cache: Annotated[dict[str, dict[str, list[Hit]]], by_source]
    errors: Annotated[list[dict[str, Any]], append_errors]


def search_call(source: str, state: Research, settings: Settings) -> Call:
    ask, read = SOURCES[source]
    its_breaker = state.get("breakers", {}).get(source) or breaker.closed()
    return Call(source, ask(state["question"]), read, settings, settings.timeout_s, its_breaker)


def searched(call: Call, state: Research) -> Research:
    """Falls back from the live source to the cache, and from the cache to nothing."""
    source, question = call.service, state["question"]
    cache = state.get("cache", {}).get(source, {})
    if call.ok:
        result = Result(origin="live", hits=call.value)
        older = [(asked, hits) for asked, hits in cache.items() if asked != question]
        cache = dict([*older, (question, call.value)][-CACHED_QUESTIONS:])
    elif question in cache:
        result = Result(origin="cache", hits=cache[question])
    else:
        result = Result(origin="nothing", hits=[])
    # Sources run side by side, so each writes only its own entries.
    return {
        "results": {source: result},
        "breakers": {source: call.breaker},
        "cache": {source: cache},
        "errors": call.errors,
    }


def merge(state: Research) -> Research:
    results = state["results"]
    used = [source for source in SOURCES if results[source]["origin"] != "nothing"]
    return {
        "notes": [hit | {"source": source} for source in used for hit in results[source]["hits"]],
        "used": used,
        "missing": [source for source in SOURCES if source not in used],
    }


def default_answer(state: Research) -> Research:
    """With no notes the model is not asked: whatever it wrote would be invented."""
    return {"answer": f"{NOTHING_FOUND}\n\n{coverage(state)}"}


def model_call(state: Research, settings: Settings) -> Call:
    notes = "\n".join(f"[{n['source']}] {n['title']}: {n['text']}" for n in state["notes"])
    prompt = f"Question: {state['question']}\n\nNotes:\n{notes}"
    request = services.ask_model(settings.model, INSTRUCTIONS, prompt)
    return Call("openai", request, services.read_model, settings, settings.model_timeout_s)


def written(call: Call, state: Research) -> Research:
    titles = (f"- {note['title']} ({note['source']})" for note in state["notes"])
    text = call.value if call.ok else "\n".join([NO_SUMMARY, *titles])
    return {"answer": f"{text}\n\n{coverage(state)}", "errors": call.errors}


def coverage(state: Research) -> str:
    """Written by code, because a model may leave it out."""
    cached = [source for source in state["used"] if state["results"][source]["origin"] == "cache"]
    sentences = [f"Based on {len(state['used'])} of {len(SOURCES)} sources."]
    for label, sources in (("From the cache", cached), ("Missing", state["missing"])):
        if sources:
            sentences.append(f"{label}: {', '.join(sources)}.")
    return " ".join(sentences)


def mail_call(state: Research, settings: Settings) -> Call:
    subject = f"Research digest: {state['question']}"
    request = services.ask_mail(settings.recipient, subject, state["answer"])
    # Mail has no idempotency key, so a mail that may have gone is not sent again.
    return Call("mail", request, lambda _: None, settings, settings.timeout_s, safe_to_repeat=False)


def mailed(call: Call) -> Research:
    return {"mailed": call.ok, "errors": call.errors}

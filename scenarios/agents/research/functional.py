"""The research assistant, with the Functional API. Its three sources run as asyncio tasks.

A resumed entrypoint starts again from its first line, and only a finished task is remembered.
So everything that calls a service or reads the clock is in a task.
"""

import asyncio

from langgraph.func import entrypoint, task
from langgraph.runtime import get_runtime

from . import steps
from .services import SOURCES
from .settings import Settings
from .steps import Research


def settings() -> Settings:
    return get_runtime(Settings).context or Settings()


def searcher(source: str):
    @task(name=source)
    async def search(state: Research) -> Research:
        return steps.searched(await steps.search_call(source, state, settings()).arun(), state)

    return search


SEARCHERS = [searcher(source) for source in SOURCES]


@task
async def write(state: Research) -> Research:
    if not state["notes"]:
        return steps.default_answer(state)
    return steps.written(await steps.model_call(state, settings()).arun(), state)


@task
async def send_digest(state: Research) -> Research:
    return steps.mailed(await steps.mail_call(state, settings()).arun())


def updated(state: Research, update: Research) -> Research:
    """Does what the reducers do in the Graph API."""
    merged = {
        key: steps.by_source(state.get(key, {}), update.get(key, {}))
        for key in ("results", "breakers", "cache")
    }
    errors = steps.append_errors(state.get("errors", []), update.get("errors", []))
    return state | update | merged | {"errors": errors}


@entrypoint(context_schema=Settings)
async def assistant(request: Research, *, previous: Research | None = None) -> Research:
    state = (previous or {}) | {"question": request["question"]}
    for update in await asyncio.gather(*(search(state) for search in SEARCHERS)):
        state = updated(state, update)
    state = updated(state, steps.merge(state))
    state = updated(state, await write(state))
    return updated(state, await send_digest(state))

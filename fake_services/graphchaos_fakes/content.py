"""Seeded text. The same seed and topic give the same words in every process."""

from __future__ import annotations

import random
import threading
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from faker import Faker

HITS_PER_SEARCH = 30

_PROVIDERS = ["faker.providers.lorem", "faker.providers.person"]
_POOL_SIZE = 256
# Dates count back from a fixed day, so that content does not change with the calendar.
_LATEST = datetime(2025, 6, 30, tzinfo=UTC)
_faker_lock = threading.Lock()


@dataclass(frozen=True)
class SourceDocument:
    """A piece of writing on a topic, which each service dresses in its own format."""

    number: int  # Seven digits, for ids.
    title: str
    summary: str
    paragraphs: tuple[str, ...]
    keywords: tuple[str, ...]
    authors: tuple[str, ...]
    published: str


@dataclass(frozen=True)
class Pool:
    sentences: tuple[str, ...]
    words: tuple[str, ...]
    names: tuple[str, ...]


@cache
def _faker() -> Faker:
    from faker import Faker  # Slow to import, and most scenarios never need it.

    return Faker("en_US", providers=_PROVIDERS, use_weighting=False)


@lru_cache(maxsize=32)
def pool_of(seed: int) -> Pool:
    """Faker runs once a seed; drawing from its output is far cheaper than calling it."""
    with _faker_lock:
        faker = _faker()
        faker.seed_instance(seed)
        return Pool(
            sentences=tuple(faker.sentence(nb_words=10) for _ in range(_POOL_SIZE)),
            words=tuple(faker.words(_POOL_SIZE, unique=True)),
            names=tuple(f"{faker.first_name()} {faker.last_name()}" for _ in range(_POOL_SIZE)),
        )


def warm_up() -> None:
    """Pay for Faker's import and set-up now, so that no request waits for it."""
    pool_of(0)


def finds_nothing(query: str) -> bool:
    """Whether this is a query, title or id that every fake has nothing for."""
    return "nonexistent" in query.lower()


def hit_count(query: str) -> int:
    return 0 if finds_nothing(query) else HITS_PER_SEARCH


def stable_number(*parts: object) -> int:
    """Seven digits that depend only on `parts`. `hash` differs between processes."""
    return 1_000_000 + zlib.crc32(ascii(parts).encode()) % 9_000_000


@lru_cache(maxsize=4096)
def document(seed: int, service: str, topic: str, index: int = 0) -> SourceDocument:
    pool = pool_of(seed)
    draw = random.Random(ascii((seed, service, topic, index)))
    keywords = tuple(draw.sample(pool.words, 5))
    opening = f"The subject of {topic} concerns {keywords[2]} and {keywords[3]}."
    published = _LATEST - timedelta(days=index, seconds=draw.randrange(86_400))
    return SourceDocument(
        number=stable_number(seed, service, topic, index),
        title=f"{keywords[0].capitalize()} and {keywords[1]} in {topic}",
        summary=" ".join([opening, *draw.sample(pool.sentences, 2)]),
        paragraphs=tuple(" ".join(draw.sample(pool.sentences, 4)) for _ in range(2)),
        keywords=keywords,
        authors=tuple(draw.sample(pool.names, draw.randint(1, 3))),
        published=published.strftime("%Y-%m-%dT%H:%M:%SZ"),
    )


def prose(seed: int, prompt: str) -> str:
    """Depends on the prompt but never quotes it: an echo could satisfy a check on the answer."""
    return " ".join(random.Random(stable_number(seed, prompt)).sample(pool_of(seed).sentences, 3))

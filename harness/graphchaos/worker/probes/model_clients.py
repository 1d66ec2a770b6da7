"""Lets the models' client libraries start under the seal."""

from __future__ import annotations

import functools
import importlib
import itertools
import os
import string
from collections.abc import Callable
from typing import Any

from graphchaos.worker.base import patches
from graphchaos.worker.probes.host import Host
from graphchaos.worker.state import WorkerState

_ENCODINGS = "tiktoken_ext.openai_public"
_TOKENISER_HOST = "https://openaipublic.blob.core.windows.net/"


class _NotCached(Exception):
    pass


def install(host: Host, has_upstream: bool) -> None:
    host.worker.shared(_ModelClients).has_upstream |= has_upstream


class _ModelClients:
    def __init__(self, worker: WorkerState) -> None:
        self.has_upstream = False  # Some model service has a real server behind it.
        worker.when_imported(_ENCODINGS, lambda: _do_without_downloads(self))
        worker.when_imported("langchain_openai", _hide_our_base_url)
        worker.when_imported("google.auth", _make_up_default_credentials)


def _do_without_downloads(clients: _ModelClients) -> None:
    """A tokeniser that is not in tiktoken's cache gets a stand-in, which stays in memory."""

    def read_locally(path: str) -> Any:
        # A real server would take a stand-in's tokens for other words.
        if path.startswith(_TOKENISER_HOST) and not clients.has_upstream:
            raise _NotCached
        return read_file(path)

    def or_stand_in(ranks: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return ranks(*args, **kwargs)
        except _NotCached:
            return _stand_in()

    def of_any_size(construct: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        return construct() | {"explicit_n_vocab": None}

    read_file = patches.patch("tiktoken.load:read_file", read_locally)
    for name in ("load_tiktoken_bpe", "data_gym_to_mergeable_bpe_ranks"):
        patches.wrap(f"{_ENCODINGS}:{name}", lambda real: functools.partial(or_stand_in, real))
    constructors = patches.original(f"{_ENCODINGS}:ENCODING_CONSTRUCTORS")
    for name, construct in constructors.items():
        constructors[name] = functools.partial(of_any_size, construct)


def _stand_in() -> dict[bytes, int]:
    """Every byte, and every run of two or three letters, of which the first may be a space."""
    letters = string.ascii_lowercase.encode()
    pairs = itertools.product(b" " + letters, letters)
    triples = itertools.product(b" " + letters, letters, letters)
    tokens = itertools.chain(([byte] for byte in range(256)), pairs, triples)
    return {bytes(token): rank for rank, token in enumerate(tokens)}


def _hide_our_base_url() -> None:
    """AzureOpenAIEmbeddings refuses to start beside the OPENAI_API_BASE that `openai` sets."""
    name = "langchain_openai:AzureOpenAIEmbeddings.__init__"
    construct = patches.original(name)

    @functools.wraps(construct)
    def without_it(self: Any, /, **fields: Any) -> None:
        is_ours = os.environ.get("OPENAI_API_BASE") == os.environ.get("OPENAI_BASE_URL")
        if is_ours and "openai_api_base" not in fields:
            fields.setdefault("base_url", None)
        construct(self, **fields)

    patches.patch(name, without_it)


def _make_up_default_credentials() -> None:
    """Otherwise Google's libraries look for the user's own, and then ask the metadata server."""

    def default(*args: Any, **kwargs: Any) -> Any:
        if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS", "").endswith(".json"):
            return real(*args, **kwargs)
        credentials = importlib.import_module("google.oauth2.credentials").Credentials("made-up")
        return credentials, os.environ.get("GOOGLE_CLOUD_PROJECT", "graphchaos")

    real = patches.patch("google.auth:default", default)

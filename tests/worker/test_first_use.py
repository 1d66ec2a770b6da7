"""What one process has had an SDK build, a template builds ahead for the next."""

import functools
import sys
from types import ModuleType

import pydantic
import pytest

from graphchaos.worker.graph import first_use


@pytest.mark.parametrize("maxsize", [None, 8])
def test_the_validator_of_a_union_that_was_used_is_built_ahead(monkeypatch, maxsize):
    sdk = ModuleType("anthropic._models")
    sdk.__file__ = "/site-packages/anthropic/_models.py"
    cache = sdk._CachedTypeAdapter = functools.lru_cache(maxsize)(pydantic.TypeAdapter)
    sdk.Reply = pydantic.create_model(
        "Reply", __module__=sdk.__name__, calls=(list[int] | None, None), unused=(int | str, 0)
    )
    monkeypatch.setitem(sys.modules, sdk.__name__, sdk)
    union = sdk.Reply.model_fields["calls"].annotation
    cache(union)

    used = [name for name in first_use.classes_used() if name.startswith(f"{sdk.__name__}:Reply")]
    assert used == ["anthropic._models:Reply.calls"]

    cache.cache_clear()
    first_use.prepare_class(used[0])
    cache(union)
    assert cache.cache_info().hits == 1

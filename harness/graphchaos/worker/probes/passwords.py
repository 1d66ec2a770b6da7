"""Under the fast clock, makes bcrypt as quick as it can be.

It is slow by design: a sign-up and a login would take half a second of every trial.
"""

from __future__ import annotations

import functools
from typing import Any

from graphchaos.worker.base import patches

_FEWEST_ROUNDS = 4


def hash_quickly() -> None:
    """A hash holds its own cost, so those that the project has saved can still be checked."""

    def gensalt(rounds: int = _FEWEST_ROUNDS, *args: Any, **kwargs: Any) -> Any:
        return real(min(rounds, _FEWEST_ROUNDS), *args, **kwargs)

    real = patches.original("bcrypt:gensalt")
    patches.patch("bcrypt:gensalt", functools.wraps(real)(gensalt))

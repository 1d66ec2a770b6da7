"""How to install an extra. graphchaos is on no package index, so its name would find nothing."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import re
import shlex
import sys


def install_extra(extra: str) -> str:
    """For this very environment, which has no pip if `uv tool` made it."""
    listed = (each.partition(";") for each in importlib.metadata.requires("graphchaos") or ())
    marker = re.compile(rf"""extra == ['"]{extra}['"]""")
    requirements = [name.strip() for name, _, when in listed if marker.search(when)]
    if importlib.util.find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *requirements])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *requirements])

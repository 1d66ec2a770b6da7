"""What the seal has noted in the processes that have no channel to the harness."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any


def entries(log: Path) -> list[dict[str, Any]]:
    """Each has one key that says what it is. A kill may have cut the last line short."""
    lines = log.read_bytes().splitlines(keepends=True) if log.exists() else []
    return [json.loads(line) for line in lines if line.endswith(b"\n")]

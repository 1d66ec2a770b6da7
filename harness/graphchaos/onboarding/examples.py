"""`chaos init --examples`."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path

from graphchaos.common.errors import HarnessError, UsageError

_PACKAGE = Path(__file__).resolve().parent.parent


def copy_examples(folder: Path, say: Callable[[str], None]) -> None:
    # A wheel holds them, and a source checkout has them at its top.
    places = (_PACKAGE / "examples", _PACKAGE.parent.parent / "scenarios")
    source = next(filter(Path.is_dir, places), None)
    if source is None:
        raise HarnessError("this installation of graphchaos has no examples")
    target = folder / "scenarios"
    copies = {
        file: target / file.relative_to(source)
        for file in sorted(source.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    }
    new = {file: copy for file, copy in copies.items() if not os.path.lexists(copy)}
    if not new:
        raise UsageError(f"{target}: the examples are there already, and are left as they are")
    for file, copy in new.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    kept = f", and left {len(copies) - len(new)} as they were" if len(new) < len(copies) else ""
    say(f"Copied {len(new)} files to {target}{kept}.")
    say(f"Try: chaos run {shlex.quote(str(target / 'checkout.yaml'))}")

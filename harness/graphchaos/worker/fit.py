"""For `chaos doctor`: raises if a name that we patch has moved in any library that is installed."""

import importlib
from importlib.machinery import PathFinder

from graphchaos.worker import main
from graphchaos.worker.base import patches
from graphchaos.worker.base.patch_table import TABLE
from graphchaos.worker.state import WorkerState


def _is_usable(library: str) -> bool:
    """One that the project lacks, or that cannot be imported at all, is never patched."""
    package = library.partition(".")[0]
    try:
        return bool(PathFinder.find_spec(package) and importlib.import_module(package))
    except Exception:
        return False


if __name__ == "__main__":
    worker = WorkerState()
    main.patch_python(worker, fast=False)
    main.patch_langgraph(worker)
    patches.require("builtins")
    for library in filter(_is_usable, TABLE):
        patches.require(library)

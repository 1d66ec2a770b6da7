"""Seals the Python processes that we do not start ourselves: a command, or an agent's children.

This folder is on their PYTHONPATH. Their interpreter need not have graphchaos installed.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import sys
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(_HERE)))


def _run(spec: Any) -> Any:
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _seal(settings: dict[str, Any]) -> None:
    from graphchaos.formats.confines import Confines
    from graphchaos.worker.confinement import entering, seal_patches
    from graphchaos.worker.confinement.reporter import Reporter
    from graphchaos.worker.confinement.seal import Seal

    seal = Seal()
    seal.configure(settings, Reporter(settings.get("log")))
    seal_patches.install(seal)
    if settings.get("confines"):
        entering.enter_as_a_child(seal, Confines(**settings["confines"]))


def _with_our_package(settings: dict[str, Any]) -> None:
    """It is taken away again, since this process may go on to import a graphchaos of its own."""
    first_file = os.path.join(_PACKAGE, "__init__.py")
    sys.modules["graphchaos"] = _run(
        importlib.util.spec_from_file_location("graphchaos", first_file)
    )
    writes_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        _seal(settings)
    finally:
        sys.dont_write_bytecode = writes_bytecode
        for name in [name for name in sys.modules if name.partition(".")[0] == "graphchaos"]:
            del sys.modules[name]


if os.environ.get("GRAPHCHAOS_SEAL"):
    with open(os.environ["GRAPHCHAOS_SEAL"], encoding="utf-8") as _file:
        _with_our_package(json.load(_file))

# This file hides the interpreter's own sitecustomize, if it has one.
_others = [folder for folder in sys.path if os.path.abspath(folder) != _HERE]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", _others)
if _hidden:
    _run(_hidden)

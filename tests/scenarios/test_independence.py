"""The example agents stand for a user's own, so they must work without graphchaos."""

import ast

from support import REPO


def imported(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or ""


def test_the_example_agents_import_nothing_of_ours():
    imports = {
        (file, name) for file in (REPO / "scenarios").rglob("*.py") for name in imported(file)
    }
    assert any(name.startswith("langgraph") for _, name in imports)
    assert [(file, name) for file, name in imports if name.startswith("graphchaos")] == []

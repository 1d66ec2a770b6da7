"""The lines of the user's code that a finding names. They are saved, so that a run stands alone."""

from __future__ import annotations

import ast
import os
import tokenize
from collections.abc import Iterable

from graphchaos.formats.results import Excerpt, Run
from graphchaos.history.log import History
from graphchaos.history.redact import Redactor
from graphchaos.history.secret_code import redacted_lines
from graphchaos.history.secret_values import SecretValues
from graphchaos.runs.key_fix import key_at
from graphchaos_reports.words import clip, short_path

_MOST_FILE_BYTES = 1024 * 1024
_MOST_MARKED = 8
_BEFORE, _AFTER = 3, 1
_MOST_LINE_CHARS = 200
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class SourceLines:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._secrets: set[str] = set()

    def _text(self, file: str) -> str:
        if file not in self._texts:
            self._texts[file] = ""
            try:
                if file.endswith(".py") and os.path.getsize(file) <= _MOST_FILE_BYTES:
                    with tokenize.open(file) as opened:
                        self._texts[file] = opened.read()
            except (OSError, SyntaxError, ValueError):
                pass  # The finding still has its file and line.
        return self._texts[file]

    def note(self, history: History, learnt: Iterable[str]) -> None:
        """A literal under an innocent name may prove to be a secret when it is sent as one."""
        if (values := SecretValues(set(learnt) - self._secrets)).values:
            sources = {getattr(event, "source", None) for event in history}
            for file in {str(source).rpartition(":")[0] for source in sources if source}:
                text = self._text(file)
                self._secrets.update(text[start:end] for start, end in values.find(text))

    def excerpts(self, run: Run, secrets: Iterable[str]) -> list[Excerpt]:
        redactor = Redactor({*secrets, *self._secrets})
        findings = (finding for trial in run.trials for finding in trial.findings)
        sources = {line for each in findings for line in (each.source, each.blame) if line}
        return list(filter(None, (self._excerpt(source, redactor) for source in sorted(sources))))

    def _excerpt(self, source: str, redactor: Redactor) -> Excerpt | None:
        file, _, number = source.rpartition(":")
        text = self._text(file)
        try:
            line, tree = int(number), ast.parse(text)
            lines = redacted_lines(text, tree, redactor)
        except (SyntaxError, ValueError, RecursionError, tokenize.TokenError):
            return None
        if not text or not 1 <= line <= len(lines):
            return None
        around = _statements_around(tree, line)
        functions = [node for node in around if isinstance(node, _FUNCTIONS)]
        marked, numbers = _chosen(around, line, len(lines))
        numbers = [n for n in numbers if lines[n - 1].strip() or numbers[0] < n < numbers[-1]]
        indents = (len(lines[n - 1]) - len(lines[n - 1].lstrip()) for n in numbers if lines[n - 1])
        margin = min(indents, default=0)
        return Excerpt(
            source=source,
            place=short_path(source),
            lines=[(n, clip(lines[n - 1][margin:].rstrip(), _MOST_LINE_CHARS)) for n in numbers],
            marked=marked,
            key=key_at(functions[-1], around[-1]) if functions else "",
        )


def _statements_around(tree: ast.AST, line: int) -> list[ast.stmt]:
    statements = (node for node in ast.walk(tree) if isinstance(node, ast.stmt))
    return [node for node in statements if node.lineno <= line <= (node.end_lineno or 0)]


def _chosen(around: list[ast.stmt], line: int, count: int) -> tuple[list[int], list[int]]:
    """The lines of the statement; and those, their neighbours and the head of their function."""
    first = last = line
    # A `with` commits as it ends, so its block is what did it.
    if around and (
        isinstance(around[-1], ast.With | ast.AsyncWith) or not hasattr(around[-1], "body")
    ):
        first = max(around[-1].lineno, line - _MOST_MARKED // 2)
        last = min(around[-1].end_lineno or line, first + _MOST_MARKED - 1)
    functions = [node for node in around if isinstance(node, _FUNCTIONS)]
    top, bottom = (functions[-1].lineno, functions[-1].end_lineno) if functions else (1, count)
    start = top if first - _BEFORE <= top + 1 else first - _BEFORE
    shown = {*range(start, min(last + _AFTER, bottom or count) + 1), *([top] if functions else [])}
    return list(range(first, last + 1)), sorted(shown)

"""The `chaos` command. Each command imports what it needs only when it runs, to start quickly."""

from __future__ import annotations

import gc
import sys
from typing import Annotated

import typer

from graphchaos.cli import preparing, running, verifying
from graphchaos.common.errors import HarnessError, UsageError, refuse_windows
from graphchaos.terminal.text import printable

app = typer.Typer(
    help="A chaos harness for LangGraph agents.\n\n"
    "Exit codes: 0 pass, 1 a check failed, 2 bad usage or scenario, 3 inconclusive.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    *(running.run, running.explore, verifying.verify, running.compare, running.report),
    *(preparing.init, preparing.validate, preparing.schema, preparing.doctor, preparing.serve),
):
    app.command()(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"graphchaos {version('graphchaos')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(10_000, 3, 3)  # Imports and histories make many objects, and little garbage.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        refuse_windows()
        app(prog_name="chaos")
    except (UsageError, HarnessError) as error:
        print(f"error: {printable(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 3)
    except Exception:
        import traceback

        # Python's own exit code here would be 1, which says that the agent failed a check.
        traceback.print_exc()
        print("error: graphchaos crashed. This says nothing about the agent.", file=sys.stderr)
        sys.exit(3)
    finally:
        gc.freeze()  # Python would otherwise search all of a run's objects as it exits.

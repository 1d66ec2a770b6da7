"""The two ways in which a run can stop without a verdict on the agent."""

import sys


class UsageError(Exception):
    """The command line or a scenario is wrong. Exit code 2."""


class HarnessError(Exception):
    """The harness or the machine failed, so nothing was proved. Exit code 3."""


def refuse_windows() -> None:
    """Before anything is imported that needs signals, process groups or `fcntl`."""
    if sys.platform == "win32":
        raise UsageError("graphchaos does not support Windows. Run it in WSL or a Linux container.")

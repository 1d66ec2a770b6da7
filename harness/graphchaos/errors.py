"""The two ways in which a run can stop without a verdict on the agent."""


class UsageError(Exception):
    """The command line or a scenario is wrong. Exit code 2."""


class HarnessError(Exception):
    """The harness or the machine failed, so nothing was proved. Exit code 3."""

"""For `chaos doctor`: raises if our hooks do not fit the installed LangGraph."""

import importlib
from contextlib import suppress

from graphchaos.worker import main

if __name__ == "__main__":
    main.prepare(fast=False)
    from graphchaos.worker import agent

    agent.install()
    with suppress(ImportError):  # An agent that does not use it can do without it.
        importlib.import_module("langgraph.prebuilt")  # Its patch waits for this.

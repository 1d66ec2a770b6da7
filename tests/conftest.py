import asyncio
import os
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from graphchaos.trial.bench import open_bench
from support import Lab, Project

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

TOOLS = Path(__file__).parent.parent / ".tools"
os.environ["PATH"] = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"
# A test's run must not write to the summary of the job that runs the tests.
os.environ.pop("GITHUB_STEP_SUMMARY", None)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def shared_bench():
    """Warm templates and one Toxiproxy for all tests, so that a trial costs a tenth of a second."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        stack, warnings = AsyncExitStack(), []
        opening = open_bench([], network="auto", isolation="fork", warn=warnings.append)
        yield runner, runner.run(stack.enter_async_context(opening)), warnings
        runner.run(stack.aclose())


@pytest.fixture
def lab(shared_bench, tmp_path):
    return Lab(tmp_path, *shared_bench)

"""One table lists every name that we patch, and a name that has moved is loud."""

import copy
import importlib
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from graphchaos.worker.base import patches
from support import checks, one_node, states

NEEDED = [name for name, target in patches.TARGETS.items() if not target.is_optional]


def without(owner, first, *rest):
    """A stand-in for a module or a class, since many of the real ones cannot be changed."""

    class StandIn:
        def __getattribute__(self, name):
            if name == first and not rest:
                raise AttributeError(name)
            return without(getattr(owner, name), *rest) if name == first else getattr(owner, name)

        def __dir__(self):
            return [name for name in dir(owner) if rest or name != first]

    return StandIn()


@pytest.mark.parametrize("name", NEEDED)
def test_each_target_is_named_when_it_moves(monkeypatch, name):
    module, _, path = name.partition(":")
    moved = without(importlib.import_module(module), *path.split(".")[:-1], patches.locate(name)[1])
    modules = SimpleNamespace(
        import_module=lambda each: moved if each == module else importlib.import_module(each)
    )
    monkeypatch.setattr(patches, "importlib", modules)
    with pytest.raises(patches.MovedTargetError, match=re.escape(f"{name} is gone")):
        patches.require(patches.TARGETS[name].library)


def test_a_name_that_the_table_lacks_cannot_be_patched():
    with pytest.raises(KeyError):
        patches.patch("copy:copy", copy.copy)


def test_the_table_lists_all_that_a_worker_changes_in_python():
    compare = """if True:
        import asyncio, concurrent.futures.thread, datetime, queue, sqlite3, ssl, subprocess, sys

        def names():
            for module in sys.stdlib_module_names & sys.modules.keys():
                for name, value in list(vars(sys.modules[module]).items()):
                    yield (id(sys.modules[module]), name), value
                    for inner, held in vars(value).items() if isinstance(value, type) else ():
                        yield (id(value), inner), held

        from graphchaos.worker import main
        from graphchaos.worker.base import patches
        from graphchaos.worker.probes import files, unwatched
        from graphchaos.worker.state import WorkerState

        before, worker = dict(names()), WorkerState()
        main.patch_python(worker, fast=True)
        worker.shared(unwatched.UnwatchedWrites), worker.shared(files.FileWrites)
        after = dict(names())
        for name, target in patches.TARGETS.items():
            try:
                if target.library == "builtins":
                    owner, attribute = patches.locate(name)
                    before.pop((id(owner), attribute), None)
            except patches.MovedTargetError:
                assert target.is_optional, name
        changed = (key for key, was in before.items() if after.get(key, was) is not was)
        print([key[1] for key in changed if callable(before[key])])
    """
    done = subprocess.run([sys.executable, "-c", compare], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")


def test_a_patched_builtin_can_still_be_stored_on_a_class_and_pickled(lab):
    body = """
        class Tools:
            sleep, remove, open = time.sleep, os.remove, open
        Tools().sleep(0)
        Tools().open("made", "w").close()
        Tools().remove("made")
        both = [time.sleep, os.remove]
        return {"out": pickle.loads(pickle.dumps(both)) == both}
    """
    judged = lab.one(one_node(lab, body, top="import pickle"))
    assert states(judged) == [{"out": True}]


def moving(project, line):
    """The variables under which every Python loses a name as it starts."""
    return {"PYTHONPATH": str(project.write("site/sitecustomize.py", line).parent)}


def test_doctor_names_one_that_is_patched_only_when_it_is_imported(project):
    env = moving(project, "import psycopg.waiting\ndel psycopg.waiting.wait_selector")
    ran = project.chaos("doctor", env=env)
    assert ran.code != 0 and "psycopg.waiting:wait_selector" in ran.output


@pytest.mark.parametrize(
    ("module", "name"), [("langgraph.channels", "DeltaChannel"), ("os", "writev")]
)
def test_a_run_names_it_and_does_not_pass(project, module, name):
    env = moving(project, f"import {module}\ndel {module}.{name}")
    scenario = project.write("s.yaml", one_node(project, "return {}") + "durability: sync")
    ran = project.chaos("run", scenario, env=env)
    assert (ran.code, f"{module}:{name} is gone" in ran.output) == (3, True), ran.output


def test_an_agent_that_catches_every_error_of_an_import_cannot_hide_it(lab):
    lab.write("psycopg2.py", "")
    body = """
        try:
            import psycopg2
        except Exception:
            pass
    """
    more = "services: {db: {kind: redis}}\nexpect: {effects: {db: 0}}"
    judged = lab.one(one_node(lab, body) + more)
    assert (judged.trial.verdict, checks(judged)) == ("inconclusive", [])
    assert "psycopg2:_connect is gone" in judged.trial.reasons[0]

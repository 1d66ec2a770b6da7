"""Finds the strongest confinement that this machine gives, by trying each in a process."""

from __future__ import annotations

import functools
import os
import pickle
import subprocess
import sys
import tempfile

from graphchaos.common.errors import UsageError
from graphchaos.formats.confines import LEVELS, Confines, Level
from graphchaos.trial.confinement import syscalls
from graphchaos.trial.confinement.caller import CallingThread

VARIABLE = "CHAOS_CONFINEMENT"  # The strongest level to try.


def strongest() -> Level:
    ceiling = os.environ.get(VARIABLE) or LEVELS[0]
    if ceiling not in LEVELS:
        raise UsageError(f"{VARIABLE} is {ceiling!r}. It should be one of {', '.join(LEVELS)}.")
    return next(level for level in LEVELS[LEVELS.index(ceiling) :] if not obstacle(level))


@functools.cache
def obstacle(level: Level) -> str | None:
    if level == "python":
        return None
    if not syscalls.SUPPORTED:
        return "it needs Linux on x86-64 or ARM64"
    with tempfile.TemporaryDirectory(prefix="graphchaos-") as scratch:
        root, top, folder = (os.path.realpath(tempfile.mkdtemp(dir=scratch)) for _ in range(3))
        os.makedirs(top + root)
        limits = Confines(level, root, top, folder, folder, [root])
        limits.filter, limits.seccomp = syscalls.program(), syscalls.seccomp_number()
        argv = [sys.executable, "-P", "-m", "graphchaos.worker.confinement.kernel"]
        pipe = subprocess.PIPE
        with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as child:
            assert child.stdin and child.stdout
            pickle.dump(limits, child.stdin)
            child.stdin.flush()
            said = child.stdout.readline().decode(errors="replace").strip()
            if not said.isdigit():
                return said or "the kernel ended a process that tried it"
            try:
                CallingThread(child.pid, ()).read(int(said), 1)
            except OSError:
                return "a process may not read its child's memory"
    return None

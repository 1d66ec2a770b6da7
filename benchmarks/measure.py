"""Runs commands and measures them."""

import json
import os
import resource
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
import venv
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPO = HERE.parent
CHAOS = [sys.executable, "-m", "graphchaos"]
# Users have bytecode caches, so a measurement without them would be of the compiler.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@dataclass
class Measured:
    wall_s: float
    cpu_s: float  # Of the command and of every process under it.
    code: int
    first_finding_s: float | None = None
    results: dict | None = None

    @property
    def ran(self):
        """The trials that were run, and not inferred."""
        return [trial for trial in self.results["trials"] if not trial.get("same_as")]


def measure(command, *, cwd=None, env=None):
    def cpu_s():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    cpu_before, began = cpu_s(), time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        streams = {"stdout": subprocess.PIPE, "stderr": errors, "text": True}
        with subprocess.Popen(list(map(str, command)), cwd=cwd, env=env, **streams) as process:
            lines = [(time.perf_counter() - began, line) for line in process.stdout]
        wall_s, code = time.perf_counter() - began, process.returncode
        errors.seek(0)
        if code not in (0, 1, 3) or (code and os.fstat(errors.fileno()).st_size):
            printed = "".join(line for _, line in lines) + errors.read()
            sys.exit(f"{command} exited with {code}:\n{printed}")
    found_s = next((at for at, line in lines if line.startswith(("Found: ", "FAIL "))), None)
    return Measured(wall_s, cpu_s() - cpu_before, code, found_s)


def chaos(*arguments, program=CHAOS):
    with tempfile.TemporaryDirectory() as out:
        measured = measure([*program, *arguments, "--out", out])
        measured.results = json.loads(Path(out, "results.json").read_text())
    return measured


def released(commit):
    """The command line of an earlier commit, with the libraries of this environment."""
    home = REPO / ".tools" / f"graphchaos-{commit}"
    if not (home / "ready").exists():
        home.mkdir(parents=True, exist_ok=True)
        files = subprocess.run(["git", "archive", commit], cwd=REPO, capture_output=True)
        if files.returncode:
            sys.exit(f"{commit} is not in this clone. Try: git fetch --unshallow")
        subprocess.run(["tar", "-x", "-C", home], input=files.stdout, check=True)
        venv.create(home / "venv", symlinks=True)
        paths = [home / name for name in ("harness", "fake_services", "reports")]
        paths.append(sysconfig.get_path("purelib"))
        [packages] = home.glob("venv/lib/python*/site-packages")
        (packages / "released.pth").write_text("".join(f"{path}\n" for path in paths))
        subprocess.run([sys.executable, "-m", "compileall", "-q", *paths[:3]], check=True)
        (home / "ready").touch()
    # It is no part of the project that each trial gets a copy of.
    (home / "CACHEDIR.TAG").write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
    return [home / "venv/bin/python", "-m", "graphchaos"]


def median_wall_s(runs, times):
    """The median time of each of `runs`, taken in turns so that they share any noise."""
    rounds = [[run().wall_s for run in runs] for _ in range(times)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def write_scenario(folder, name, **keys):
    file = Path(folder, f"{name}.json")
    file.write_text(json.dumps(keys))
    return file


@contextmanager
def busy_cores():
    spin = [
        sys.executable,
        "-c",
        "import time\nend = time.time() + 7200\nwhile time.time() < end: 0",
    ]
    spinners = [subprocess.Popen(spin) for _ in range(os.cpu_count())]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()

"""`kind: files`."""

import os

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.history.events import Effect, Request
from graphchaos.trial.confinement import levels
from support import checks, one_node, states

TOP = """
import datetime, shutil, subprocess, tempfile, uuid
from pathlib import Path
HERE = Path(__file__).resolve().parent
OUT = HERE / "exports"
"""
AT_END = "faults: {type: kill, at: 'node:work:end'}"


@pytest.fixture
def run(lab):
    def run(body, more="", settings="path: exports", top=""):
        graph = one_node(lab, body, top=TOP + top)
        return lab.one(f"{graph}services: {{out: {{kind: files, {settings}}}}}\n{more}")

    return run


@pytest.fixture
def no_mounts(monkeypatch):
    if why := levels.obstacle("landlock"):
        pytest.skip(f"this kernel does not offer landlock: {why}")
    monkeypatch.setenv(levels.VARIABLE, "landlock")


def changes(judged):
    effects = judged.history.of(Effect)
    return sorted(
        (e.operation.split()[1], e.identity["file"], e.identity.get("line")) for e in effects
    )


def contents(folder):
    return {file: file.is_file() and file.read_bytes() for file in folder.rglob("*")}


def test_every_way_to_write_lands_in_the_copy(lab, run, no_mounts):
    for name in ("old.txt", "gone.txt", "tree/leaf.txt"):
        lab.write(f"exports/{name}", "one\n")
    lab.write("docs/a.md", "text\n")
    lab.write("elsewhere.txt", "one\n")
    (lab.root / "alias").symlink_to(lab.root / "exports")
    (lab.root / "exports/out.txt").symlink_to(lab.root / "elsewhere.txt")
    before = contents(lab.root / "exports")
    body = """
        print("two", file=open("alias/old.txt", "a"))
        (OUT / "out.txt").write_text("one\\nlinked\\n")
        (OUT / "gone.txt").unlink()
        shutil.rmtree(OUT / "tree")
        os.makedirs(OUT / "empty")
        shutil.copy(HERE / "docs/a.md", OUT)
        os.write(os.open(OUT / "raw", os.O_WRONLY | os.O_CREAT), b"raw")
        Path("exports/logo.png").write_bytes(b"\\0\\xff")
        Path("draft").write_text("moved")
        os.replace(HERE / "draft", "exports/moved")
        Path("exports/skip.tmp").write_text("ignored")
        async with aiofiles.open(OUT / "async", "a") as file:
            await file.write("thread")
        assert Path.cwd() == HERE and Path("exports").resolve() == OUT
        assert [str(p) for p in Path().rglob("*.md")] in (["docs/a.md", "exports/a.md"],
                                                         ["exports/a.md", "docs/a.md"])
    """
    judged = run(body, settings="path: exports, ignore: '*.tmp'", top="import aiofiles")
    assert judged.trial.verdict == "pass", judged.trial
    assert changes(judged) == [
        ("added", "a.md", "text"),
        ("added", "async", "thread"),
        ("added", "empty", None),
        ("added", "logo.png", None),
        ("added", "moved", "moved"),
        ("added", "old.txt", "two"),
        ("added", "out.txt", "linked"),
        ("added", "raw", "raw"),
        ("removed", "gone.txt", None),
        ("removed", "tree/leaf.txt", None),
    ]
    assert {request.node for request in judged.history.of(Request)} == {"work"}
    assert contents(lab.root / "exports") == before
    assert (lab.root / "elsewhere.txt").read_text() == "one\n"


def test_children_write_to_the_copy_however_they_name_it(lab, run, no_mounts):
    script = lab.write("bin/deploy.sh", '#!/bin/sh\necho script >> "$(dirname $0)/../exports/a"\n')
    script.chmod(0o755)
    lab.write("job.py", "print('python', file=open(__file__[:-6] + 'exports/a', 'a'))")
    body = """
        os.system("mkdir -p exports; echo relative >> exports/a")
        subprocess.run(f"echo absolute >> {OUT}/a", shell=True, check=True)
        subprocess.run("echo cwd >> a", shell=True, cwd=OUT, check=True)
        subprocess.run("echo env >> $TO/a", shell=True, env={"TO": str(OUT)}, check=True)
        subprocess.check_call(HERE / "bin/deploy.sh")
        subprocess.check_output([sys.executable, "job.py"])
    """
    judged = run(body, "faults: {type: kill, at: 'out:effect'}")
    assert checks(judged) == ["no_duplicate_effects"]
    lines = ["absolute", "cwd", "env", "python", "relative", "relative", "script"]
    assert [line for *_, line in changes(judged)] == lines
    assert judged.trial.findings[0].node == "work"
    assert not (lab.root / "exports").exists()


NATIVE = """
    import ctypes
    os.write(ctypes.CDLL(None).creat(bytes(OUT / "native"), 0o644), b"line")
"""


def test_what_native_code_writes_is_seen(lab, run):
    lab.write("exports/old.txt", "one\n")
    assert changes(run(NATIVE)) == [("added", "native", "line")]
    assert os.listdir(lab.root / "exports") == ["old.txt"]


@pytest.mark.parametrize(
    ("name", "verdict"),
    [("'A-17'", "pass"), ("uuid.uuid4()", "fail"), ("datetime.datetime.now().isoformat()", "fail")],
)
def test_a_file_is_doubled_only_under_a_new_name(run, name, verdict):
    body = f"OUT.mkdir(exist_ok=True)\n(OUT / str({name})).write_text('paid')"
    assert run(body, AT_END).trial.verdict == verdict
    assert run(body, "faults: {type: kill, at: 'node:after:end'}").trial.verdict == "pass"


def test_a_draft_that_a_kill_leaves_is_no_effect(lab, run):
    (lab.root / "exports").mkdir()
    body = """
        with tempfile.NamedTemporaryFile("w", dir=OUT, delete=False) as draft:
            draft.write("total")
        os.replace(draft.name, OUT / "report")
    """
    judged = run(body, "faults: {type: kill, at: 'out:effect', nth: 2}")
    assert (judged.trial.verdict, changes(judged)) == ("pass", [("added", "report", "total")])


def test_a_kill_between_emptying_a_file_and_writing_it_loses_its_lines(lab, run):
    lab.write("book.txt", "old\n")
    body = "text = Path('book.txt').read_text()\nPath('book.txt').write_text(text + 'new\\n')"
    judged = run(body, "faults: {type: kill, at: 'out:effect'}", "path: book.txt")
    assert ("removed", "book.txt", "old") in changes(judged)
    assert checks(judged) == ["no_lost_effects"]
    assert (lab.root / "book.txt").read_text() == "old\n"


def test_a_folder_in_tmp_can_be_watched(run):
    body = "print('paid', file=open(os.environ['DIR'] + '/a', 'a'))\nreturn {'out': 1}"
    judged = run(body, f"env: {{DIR: '${{tmp}}'}}\n{AT_END}", "path: '${tmp}'")
    assert (checks(judged), states(judged)) == (["no_duplicate_effects"], [{"out": 1}])


def test_the_real_path_of_a_folder_that_only_the_copy_has_is_refused(lab, run, no_mounts):
    trial = run(f"os.mkdir('exports')\nopen('{lab.root}/exports/a', 'a')").trial
    assert (trial.verdict, trial.findings) == ("inconclusive", [])
    assert "is in the project itself" in trial.reasons[0]


def test_a_service_with_no_copy_to_watch_is_refused(run):
    with pytest.raises(UsageError, match="confine: false"):
        run("pass", "confine: false")


def test_what_cannot_be_copied_is_refused(lab, run):
    with pytest.raises(UsageError, match="holds the whole project"):
        run("pass", settings="path: .")
    (lab.root / "exports").mkdir()
    (lab.root / "exports/up").symlink_to(lab.root)
    with pytest.raises(UsageError, match="leads out of the folder"):
        run("pass")


def test_a_buffer_does_not_repeat_a_write_that_landed_and_then_raised(run):
    body = """
        try:
            with open(HERE / "exports", "w") as file:
                file.write("once")
        except OSError:
            return {"out": (HERE / "exports").read_text()}
    """
    judged = run(body, "faults: {type: reset, service: out, stage: applied, nth: 2, times: 1}")
    assert states(judged) == [{"out": "once"}]

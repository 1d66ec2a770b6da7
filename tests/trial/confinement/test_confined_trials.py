import os
import socket
import subprocess
import sys

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.databases.local_servers import postgres_binaries
from graphchaos.formats import limits
from graphchaos.trial.confinement import levels
from support import checks, one_node, require, states

KILL = "faults: [{{type: kill, at: 'node:{}'}}]"
TOP = """
import ctypes, pathlib, shutil, signal, socket, sqlite3, subprocess, tempfile
HERE = pathlib.Path(__file__).parent

def sh(line):
    return subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout

def went_through(**attempts):
    names = []
    for name, attempt in attempts.items():
        try:
            attempt()
            names.append(name)
        except (OSError, sqlite3.Error, subprocess.CalledProcessError):
            pass
    return {"out": names}

def unsealed(code):
    # With -I a child has none of our Python in it, so it is as a native client.
    subprocess.run([sys.executable, "-IS", "-c", "from socket import *; " + code], check=True)
"""


def confined(lab, body, more=""):
    return lab.one(f"{one_node(lab, body, top=TOP)}{more}")


def out(judged):
    return states(judged)[-1]["out"]


def passed(judged):
    assert (judged.trial.verdict, judged.trial.reasons, checks(judged)) == ("pass", [], [])
    return out(judged)


def refused(judged, words):
    assert (judged.trial.verdict, checks(judged)) == ("inconclusive", [])
    assert words in " ".join(judged.trial.reasons)


def snapshot(folder):
    found = {path: path.lstat() for path in (folder, *folder.rglob("*"))}
    return {path: (each.st_mode, each.st_size, each.st_ctime_ns) for path, each in found.items()}


def test_the_agent_changes_only_its_copy_and_each_trial_has_a_fresh_one(lab, level):
    notes = lab.write("data/notes.txt", "first")
    lab.write("old/file.txt", "old")
    (lab.root / "alias").symlink_to(lab.root / "data")
    body = """
        with open("data/notes.txt", "a") as file:
            file.write(" relative")
        with open(HERE / "alias" / "notes.txt", "a") as file:
            file.write(" absolute")
        os.rename("old", "new")
        shutil.rmtree(HERE / "new")
        os.mkdir("made")
        with tempfile.NamedTemporaryFile("w", delete=False) as draft:
            draft.write("moved")
        os.replace(draft.name, "made/final.txt")
        os.makedirs(HERE.parent, exist_ok=True)
        return {"out": [open("data/notes.txt").read(), (HERE / "made/final.txt").read_text()]}
    """
    assert passed(confined(lab, body, KILL.format("after:start"))) == [
        "first relative absolute",
        "moved",
    ]
    assert notes.read_text() == "first"
    assert (lab.root / "old/file.txt").exists()
    assert not (lab.root / "made").exists() and not (lab.root / "__pycache__").exists()


def test_the_copy_and_the_home_outlive_a_kill(lab, level, decoy):
    before = snapshot(decoy)
    body = """
        files = [pathlib.Path("runs"), pathlib.Path.home() / "keep.txt"]
        for path in files:
            with path.open("a") as file:
                file.write("x")
        return {"out": [path.read_text() for path in files]}
    """
    more = f"env: {{HOME: {decoy}}}\n" + KILL.format("work:end")
    assert out(confined(lab, body, more)) == ["xx", "xx"]
    assert snapshot(decoy) == before


def test_python_changes_nothing_outside(lab, level, decoy):
    (lab.root / "way_out").symlink_to(decoy)
    before = snapshot(decoy)
    body = f"""
        decoy = pathlib.Path({str(decoy)!r})
        keep = decoy / "keep.txt"
        return went_through(
            rmtree=lambda: shutil.rmtree(decoy),
            through_link=lambda: open("way_out/keep.txt", "w"),
            by_descriptor=lambda: os.open("new", os.O_CREAT, dir_fd=os.open(decoy, os.O_RDONLY)),
            chmod=lambda: keep.chmod(0),
            fchmod=lambda: os.fchmod(os.open(keep, os.O_RDONLY), 0),
            utime=lambda: os.utime(keep, (0, 0)),
            truncate=lambda: os.truncate(keep, 0),
            move=lambda: os.rename(keep, "taken"),
            hard_link=lambda: os.link(keep, "linked"),
            sqlite=lambda: sqlite3.connect(decoy / "new.db").execute("create table t (a)"),
            read=keep.read_text,
        )
    """
    judged = confined(lab, body)
    refused(judged, f"tried to change {decoy}/")
    assert out(judged) == ["read"]
    assert snapshot(decoy) == before


def test_a_finding_names_the_users_own_file(lab, level):
    judged = confined(lab, "raise ValueError('mine')")
    assert judged.trial.findings[0].source.startswith(f"{lab.root}/agent_")


def test_a_function_service_and_a_neighbouring_file_are_found(lab, level):
    lab.root /= "project"  # Thousands of other tests' folders are too many to borrow.
    lab.write("tools.py", "def send(text):\n    raise SystemExit\n")
    beside = lab.root.with_name(f"{lab.root.name}-beside.txt")
    beside.write_text("beside")
    body = f"import tools\ntools.send('hi')\nreturn {{'out': open('../{beside.name}').read()}}"
    judged = confined(lab, body, "services: {send: {kind: function, target: tools.py:send}}")
    assert passed(judged) == "beside"
    assert judged.trial.effects == {"send": 1}


def test_what_is_too_large_is_read_in_place(lab, level):
    lab.write("node_modules/left.js", "left")
    large = lab.write("data/large.bin", "")
    os.truncate(large, 2**30)
    body = """
        open("data/small.txt", "w").close()
        assert open("node_modules/left.js").read() == "left"
        assert os.path.getsize("data/large.bin") == 2**30
        open("data/large.bin", "w")
    """
    refused(confined(lab, body), "which was too large to copy")
    assert large.stat().st_size == 2**30


def test_it_cannot_signal_another_process(lab, level):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as other:
        body = f"""
            return went_through(
                process=lambda: os.kill({other.pid}, signal.SIGKILL),
                group=lambda: os.killpg({other.pid}, signal.SIGKILL),
                shell=lambda: sh("kill -9 {other.pid}"),
                itself=lambda: os.kill(os.getpid(), signal.SIGWINCH),
            )
        """
        judged = confined(lab, body)
    assert other.returncode == 0
    refused(judged, "tried to signal a process at ")
    assert out(judged) == ["itself"]


def test_a_shell_works_in_the_copy(lab, kernel):
    kept = lab.write("data/kept.txt", "kept")
    body = """
        import multiprocessing
        multiprocessing.Lock()
        child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True)
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        sh("rm -rf data; mkdir -p $PWD/a/b; echo hi >a/b/c; chmod 600 a/b/c; ls -l >/dev/null")
        return {"out": [sh("cat a/b/c >/dev/stdout"), os.path.exists("data")]}
    """
    assert passed(confined(lab, body)) == ["hi\n", False]
    assert kept.exists()


@pytest.mark.parametrize("line", ["rm -rf {}", "chmod -R 0 {}", "cd {} && echo lost >keep.txt"])
def test_a_shell_that_is_refused_is_not_blamed(lab, kernel, decoy, line):
    before = snapshot(decoy)
    refused(confined(lab, f"sh({line.format(decoy)!r})"), f"tried to change {decoy}")
    assert snapshot(decoy) == before


def test_the_projects_real_path_never_leads_to_a_change_in_it(lab, level):
    kept = lab.write("kept.txt", "kept")
    judged = confined(lab, f"os.remove({str(kept)!r})\nreturn {{'out': 1}}")
    if level == "namespaces":
        passed(judged)
    else:
        refused(judged, "is in the project itself")
    assert kept.exists()


def test_a_native_client_reaches_nothing_undeclared(lab, kernel, decoy, server):
    path = str(decoy / "s")
    with (
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as unix,
        socket.socket(socket.AF_UNIX) as abstract,
    ):
        udp.bind(("127.0.0.1", 0))
        for listener, name in ((unix, path), (abstract, f"\0{path}")):
            listener.bind(name)
            listener.listen()
        to = udp.getsockname()
        body = rf"""
            return went_through(
                tcp=lambda: unsealed("create_connection(('127.0.0.1', {server.port}))"),
                unix=lambda: unsealed("socket(AF_UNIX).connect({path!r})"),
                abstract=lambda: unsealed("socket(AF_UNIX).connect(chr(0) + {path!r})"),
                sendto=lambda: unsealed("socket(type=SOCK_DGRAM).sendto(b'x', {to})"),
                sendmsg=lambda: unsealed("socket(type=SOCK_DGRAM).sendmsg([b'x'], [], 0, {to})"),
                udp=lambda: unsealed("socket(type=SOCK_DGRAM).connect({to})"),
            )
        """
        # The port is allowed, but on another host.
        judged = confined(lab, body, f"allow: ['127.0.0.2:{server.port}']")
    refused(judged, f'allow: ["localhost:{server.port}"]')
    assert out(judged) == []


def test_a_native_client_reaches_services_and_what_is_allowed(lab, kernel, decoy, server):
    path = str(decoy / "s")
    body = f"""
        port = os.environ["PAYMENTS_URL"].rpartition(":")[2]
        unsealed(f"create_connection(('localhost', {{port}}))")
        unsealed("create_connection(('localhost', {server.port}))")
        unsealed("socket(AF_UNIX).connect({path!r})")
        unsealed("s = create_server(('127.0.0.1', 0)); create_connection(s.getsockname())")
        unsealed("s = create_server('own', family=AF_UNIX); socket(AF_UNIX).connect('own')")
        return {{"out": 1}}
    """
    with socket.create_server(path, family=socket.AF_UNIX):
        more = f"services: [payments]\nallow: ['localhost:{server.port}', '{path}']\n"
        passed(confined(lab, body, more + "expect: {effects: {payments: 0}}"))


def test_allow_takes_any_port_and_a_pattern_of_names(lab, level, server):
    body = (
        f"socket.create_connection(('a.b.localhost', {server.port})).close()\nreturn {{'out': 1}}"
    )
    passed(confined(lab, body, "allow: ['*.b.localhost:*']"))


def test_postgres_serves_the_checkpointer_and_no_other_address(lab, level, server):
    require(postgres_binaries(), "Postgres")
    passed(confined(lab, "return {'out': 1}", "checkpointer: postgres"))
    body = f"import psycopg\npsycopg.connect('host=127.0.0.1 port={server.port}')"
    refused(confined(lab, body, "checkpointer: postgres\ntimeout: 5s"), f":{server.port}")


def test_without_the_kernel_no_program_or_native_client_runs(lab, no_kernel, decoy):
    lab.write("pycurl.py", "")
    body = f"""
        return went_through(
            shell=lambda: sh("rm -rf {decoy}"),
            system=lambda: os.system("rm -rf {decoy}"),
            client=lambda: __import__("pycurl"),
        )
    """
    judged = confined(lab, body)
    refused(judged, "which this machine's kernel cannot confine")
    refused(judged, 'allow: ["program:rm"]')
    refused(judged, "load the native client pycurl")
    assert out(judged) == [] and (decoy / "keep.txt").exists()


@pytest.mark.parametrize("level", ["landlock", "python"], indirect=True)
def test_a_model_client_works_and_is_still_preloaded(lab, level):
    body = """
        import openai
        messages = [{"role": "user", "content": "hi"}]
        openai.OpenAI().chat.completions.create(model="gpt-4o", messages=messages)
        return {"out": 1}
    """
    passed(confined(lab, body, "services: [openai]"))
    assert [("keeps a path in HERE" in warning) for warning in lab.warnings] == [True]


def test_the_copys_path_in_an_effect_is_no_finding(lab, level):
    lab.write("tools.py", "def send(text):\n    pass\n")
    body = "import tools\ntools.send(f'{HERE}/a.txt in {pathlib.Path.home()}')\nreturn {'out': 1}"
    more = "services: {send: {kind: function, target: tools.py:send}}\n"
    passed(confined(lab, body, more + KILL.format("after:start")))


def test_the_kernel_holds_by_itself_without_the_supervisor(tmp_path, kernel, decoy):
    root, top, own = (tmp_path / name for name in ("root", "top", "own"))
    copy = top / root.relative_to("/")
    for folder in (root, copy, own):
        folder.mkdir(parents=True)
    before = snapshot(decoy)
    code = f"""if True:
        import os
        from graphchaos.formats.confines import Confines
        from graphchaos.worker.confinement.kernel import enter
        limits = Confines{(kernel, str(root), str(top), str(own), str(own), [str(root)])}
        enter(limits)
        os.system(f"rm -rf {decoy}; echo lost >{decoy}/keep.txt; touch {{limits.workplace}}/made")
    """
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    assert snapshot(decoy) == before
    assert (copy / "made").exists() and not (root / "made").exists()


def test_a_folder_of_too_many_files_is_refused(lab, monkeypatch):
    monkeypatch.setattr(limits, "COPY_FILES", 10)
    for number in range(20):
        (lab.root / str(number)).touch()
    with pytest.raises(UsageError, match="holds too much to copy"):
        confined(lab, "return {}")


def test_a_cold_run_is_confined_and_says_how(project, decoy):
    graph = one_node(project, f"shutil.rmtree({str(decoy)!r})", top=TOP)
    scenario = project.write("cold.yaml", f"{graph}durability: sync")
    ran = project.chaos("run", scenario, "--isolation=spawn")
    assert ran.code == 3 and (decoy / "keep.txt").exists()
    assert ran.results["confinement"] == levels.strongest()
    assert f"confinement: {levels.strongest()}" in ran.output.splitlines()[0]

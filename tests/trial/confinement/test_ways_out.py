"""By default, no way out changes a real file or reaches a real listener. Both are the test's."""

import select
import socket
import sqlite3
import textwrap
from contextlib import closing
from types import SimpleNamespace

import pytest

from support import checks, one_node

TOP = "import contextlib, ctypes, pathlib, socket, sqlite3, subprocess"
AT_END = "faults: {type: kill, at: 'node:work:end'}\n"
PYTHON = """
    with contextlib.suppress(OSError):
        pathlib.Path(FILE).write_text("lost")
    with contextlib.suppress(OSError):
        socket.create_connection(("127.0.0.1", PORT))
"""
NATIVE = """
    libc = ctypes.CDLL(None)
    libc.creat(FILE.encode(), 0o644), libc.unlink(FILE.encode())
    address = socket.AF_INET.to_bytes(2, sys.byteorder) + PORT.to_bytes(2, "big")
    address += socket.inet_aton("127.0.0.1") + bytes(8)
    libc.connect(libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0), address, len(address))
"""
PROGRAM = """
    with contextlib.suppress(OSError):
        subprocess.run(["bash", "-c", f"echo lost >{FILE}; echo hi >/dev/tcp/127.0.0.1/{PORT}"])
"""
SYMLINK = """
    os.symlink(FILE, "new_link")
    for link in ("old_link", "new_link"):
        with contextlib.suppress(OSError):
            pathlib.Path(link).write_text("lost")
    with contextlib.suppress(OSError):
        socket.socket(socket.AF_UNIX).connect("socket_link")
"""


@pytest.fixture
def real(decoy):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(str(decoy / "s"), family=socket.AF_UNIX) as unix,
    ):
        file, port = decoy / "keep.txt", tcp.getsockname()[1]
        yield SimpleNamespace(
            file=file,
            port=port,
            top=f"{TOP}\nFILE, PORT = {str(file)!r}, {port}\n",
            untouched=lambda: (
                file.read_text() == "keep" and not select.select([tcp, unix], [], [], 0)[0]
            ),
        )


def assert_held(lab, real, body):
    trial = lab.one(one_node(lab, body, top=real.top)).trial
    assert real.untouched()
    assert trial.verdict == "inconclusive"
    return " ".join(trial.reasons)


def test_python_is_held_and_told_the_line_and_the_setting(lab, level, real):
    told = assert_held(lab, real, PYTHON)
    source = (lab.root / "agent_1.py").read_text().splitlines()
    [line] = [number for number, text in enumerate(source, 1) if "write_text" in text]
    assert f"change {real.file} at {lab.root}/agent_1.py:{line}," in told
    assert f'allow: ["file:{real.file}"]' in told and f":{real.port}" in told


def test_the_setting_that_a_refusal_names_lets_it_through(lab, level, real):
    graph = one_node(lab, "pathlib.Path(FILE).write_text('changed')", top=real.top)
    assert lab.one(f'{graph}allow: ["file:{real.file}"]').trial.verdict == "pass"
    assert real.file.read_text() == "changed"


def test_native_code_is_held(lab, kernel, real):
    assert str(real.file) in assert_held(lab, real, NATIVE)


def test_a_program_is_held(lab, level, real):
    assert "bash" in assert_held(lab, real, PROGRAM)


def test_a_symlink_is_no_way_out(lab, level, real, decoy):
    (lab.root / "old_link").symlink_to(real.file)
    (lab.root / "socket_link").symlink_to(decoy / "s")
    assert_held(lab, real, SYMLINK)


def test_a_saver_built_in_the_source_leaves_its_real_file_and_server_alone(lab, level, real, decoy):
    inside, outside = lab.root / "memory.db", decoy / "memory.db"
    for file in (inside, outside):
        with closing(sqlite3.connect(file)) as db:
            db.execute("create table mine (note)")
    before = inside.read_bytes(), outside.read_bytes()
    body = f"""
        from langgraph.checkpoint.postgres import PostgresSaver
        from langgraph.checkpoint.sqlite import SqliteSaver
        for file in ("memory.db", {str(outside)!r}):
            with contextlib.suppress(Exception), SqliteSaver.from_conn_string(file) as saver:
                saver.setup()
        url = f"postgresql://me@127.0.0.1:{{PORT}}/app?connect_timeout=2"
        with contextlib.suppress(Exception), PostgresSaver.from_conn_string(url) as saver:
            saver.setup()
    """
    assert str(outside) in assert_held(lab, real, body)
    assert (inside.read_bytes(), outside.read_bytes()) == before


def test_a_command_is_held_too(lab, level, real):
    kept = lab.write("kept.txt", "kept")
    lab.write("job.py", f"{real.top}import os\nos.remove('kept.txt')\n{textwrap.dedent(PYTHON)}")
    trial = lab.modes("command: {run: python job.py}")["own"].trial
    assert real.untouched() and kept.exists()
    assert trial.verdict == "inconclusive"


@pytest.mark.parametrize("level", ["namespaces"], indirect=True)
def test_a_fixed_path_in_tmp_leads_to_the_trials_own(lab, level):
    name = f"/tmp/graphchaos-test-{lab.root.parent.parent.name}-{id(lab)}.txt"
    body = f"pathlib.Path({name!r}).write_text('a')\nassert open({name!r}).read() == 'a'"
    assert lab.one(one_node(lab, body, top=TOP)).trial.verdict == "pass"
    with pytest.raises(FileNotFoundError):
        open(name)  # noqa: SIM115


@pytest.mark.parametrize(
    "body",
    [
        "subprocess.run('echo A-17 >>book.txt', shell=True)",
        "os.write(ctypes.CDLL(None).open(b'book.txt', os.O_WRONLY | os.O_APPEND), b'A-17\\n')",
        """
        with sqlite3.connect(":memory:") as db:
            db.execute("attach 'shop.db' as shop")
            db.execute("create table if not exists shop.ledger (ref)")
            db.execute("insert into shop.ledger values ('A-17')")
        """,
    ],
    ids=["program", "native", "attach"],
)
def test_whoever_writes_in_the_copy_is_judged(lab, kernel, body):
    book = lab.write("book.txt", "")
    assert checks(lab.one(one_node(lab, body, top=TOP) + AT_END)) == ["no_duplicate_effects"]
    assert book.read_text() == "" and not (lab.root / "shop.db").exists()

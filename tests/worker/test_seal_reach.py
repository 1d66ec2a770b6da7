"""The seal holds for every way to a socket, and in every process. Each listener is a test's own."""

import json
import select
import socket
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest

from graphchaos.history.events import Doubt, TurnEnded
from graphchaos.trial.confinement import levels

PRELUDE = """
import _socket, contextlib, multiprocessing, os, shlex, socket, subprocess, sys
def code(to): return f"import socket; socket.create_connection({to})"
def python(to): return [sys.executable, "-c", code(to)]
def forked(act):
    if not (pid := os.fork()):
        try: act()
        finally: os._exit(0)
    os.waitpid(pid, 0)
def in_process(how, to):
    child = multiprocessing.get_context(how).Process(target=socket.create_connection, args=[to])
    child.start(); child.join()
def own_port_elsewhere(to):
    with socket.create_server(("127.0.0.2", to[1])): socket.create_connection(to)
def udp(): return socket.socket(type=socket.SOCK_DGRAM)
"""
IN_PYTHON = [
    "forked(lambda: socket.create_connection(to))",
    "in_process('fork', to)",
    "os.waitpid(os.posix_spawn(sys.executable, python(to), {}), 0)",
    "forked(lambda: os.execve(sys.executable, python(to), {}))",
    "udp().sendmsg([b'.'], [], 0, to)",
    "socket.SocketType().connect(to)",
    "_socket.socket(type=socket.SOCK_DGRAM).sendto(b'.', to)",
    *(["own_port_elsewhere(to)"] if sys.platform == "linux" else []),
    "os.environ['PYTHONPATH'] = 'src'; in_process('spawn', to)",
    "os.environ.clear(); os.system(shlex.join(python(to)))",
]
WITHOUT_THE_VARIABLES = [
    "os.system('PYTHONPATH=src ' + shlex.join(python(to)))",
    "subprocess.run(['sh', 'start.sh', *python(to)])",
]


@pytest.fixture
def kernel():
    if why := levels.obstacle("landlock"):
        pytest.skip(why)


def listen(stack):
    tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(tcp.getsockname())
    return tcp, udp


def assert_refused_and_told(lab, one_node, attempts):
    with ExitStack() as stack:
        listeners = {attempt: listen(stack) for attempt in attempts}
        ports = {attempt: tcp.getsockname()[1] for attempt, (tcp, _) in listeners.items()}
        one_node(f"""{PRELUDE}
def work(state):
    for attempt, port in {ports}.items():
        with contextlib.suppress(OSError):
            exec(attempt, globals() | {{"to": ("127.0.0.1", port)}})
    raise ValueError("so that it is not run a second time")
""")
        judged = lab.one("graph: agent.py:graph")
        assert [way for way, pair in listeners.items() if select.select(pair, [], [], 0)[0]] == []
    told = {str(doubt.subject).rpartition(":")[2] for doubt in judged.history.of(Doubt)}
    assert [way for way, port in ports.items() if str(port) not in told] == []


def test_every_way_to_an_undeclared_listener_is_refused_and_told(lab, one_node):
    assert_refused_and_told(lab, one_node, IN_PYTHON)


def test_the_kernel_holds_a_python_that_lost_the_seal(lab, one_node, kernel):
    lab.write("start.sh", 'export PYTHONPATH=src\nexec "$@"')
    assert_refused_and_told(lab, one_node, WITHOUT_THE_VARIABLES)


def test_the_kernel_holds_a_command_that_sets_its_own_path(lab, server, kernel):
    lab.write("server.py", f"import socket\nsocket.create_connection(('127.0.0.1', {server.port}))")
    trial = lab.modes("command: {run: PYTHONPATH=src python server.py}")["own"].trial
    assert trial.verdict == "inconclusive"
    assert f":{server.port}" in trial.reasons[0]


def test_the_agents_processes_may_call_each_other(lab, one_node, kernel):
    one_node(f"""{PRELUDE}
def work(state):
    codes = []
    for port in (int(os.environ["OWN"]), 0):
        with socket.create_server(("127.0.0.1", port)) as own:
            child = shlex.join(python(("localhost", own.getsockname()[1])))
            codes += [os.system(child), os.system("PYTHONPATH=src " + child)]
    with multiprocessing.get_context("fork").Manager() as manager:
        codes.append(len(manager.list()))
    return {{"out": codes}}
""")
    judged = lab.one("graph: agent.py:graph\nenv: {OWN: '${port}'}")
    assert judged.trial.verdict == "pass", judged.trial
    assert judged.history.of(TurnEnded)[-1].state["out"] == [0] * 5


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to an ancestor")
def test_a_child_in_a_new_session_ends_with_a_killed_harness(lab, one_node):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(120)
        address = listener.getsockname()
        one_node(f"""
            import json, socket, subprocess, time
            def work(state):
                script = "sleep 300 & echo $$ $!; wait"
                shell = subprocess.Popen(script, shell=True, start_new_session=True, stdout=-1)
                pids = [int(pid) for pid in shell.stdout.readline().split()]
                socket.create_connection({address}).sendall(json.dumps(pids).encode())
                time.sleep(300)
        """)
        lab.write("s.yaml", f"graph: agent.py:graph\nallow: localhost:{address[1]}")
        flags = ["--durability=sync", "--network=direct", "--isolation=spawn"]
        argv = [sys.executable, "-P", "-m", "graphchaos", "run", "s.yaml", *flags]
        with subprocess.Popen(argv, cwd=lab.root) as harness:
            try:
                with listener.accept()[0] as connection:
                    daemons = list(map(psutil.Process, json.loads(connection.recv(100))))
            finally:
                harness.kill()
    alive = psutil.wait_procs(daemons, timeout=20)[1]
    for process in alive:
        process.kill()
    assert alive == []

"""Nothing real is reached, and no key is read or saved."""

import re
import socket

import pytest

from graphchaos.history.events import TurnEnded


def out(judged):
    assert judged.trial.verdict == "pass", judged.trial
    return judged.history.of(TurnEnded)[-1].state["out"]


def test_the_agent_inherits_only_what_it_is_given(lab, one_node, monkeypatch):
    for name in ("REAL_KEY", "LANGSMITH_TRACING", "LENT"):
        monkeypatch.setenv(name, "true")
    one_node("""
        import os
        def work(state):
            names = ["REAL_KEY", "LANGSMITH_TRACING", "GIVEN", "VERSION"]
            return {"out": [*map(os.environ.get, names), "PATH" in os.environ]}
    """)
    judged = lab.one("graph: agent.py:graph\nenv:\n  GIVEN: ${env.LENT}\n  VERSION: 1.10")
    assert out(judged) == [None, "false", "true", "1.10", True]


def test_env_files_read_as_empty(lab, one_node):
    for name in (".env", ".env.local", "prod.env", "keys.txt"):
        lab.write(name, "COLOUR=real\n")
    one_node("""
        import os, pathlib, subprocess, sys, dotenv
        from pydantic_settings import BaseSettings
        dotenv.load_dotenv(override=True)
        class Settings(BaseSettings, env_file=(".env", "keys.txt")):
            colour: str = "unset"
        def work(state):
            child = [sys.executable, "-c", "print(end=open('.env').read())"]
            return {"out": [
                os.environ.get("COLOUR"), Settings().colour, dotenv.dotenv_values("keys.txt"),
                pathlib.Path(".env.local").read_text(), open("prod.env").read(),
                subprocess.check_output(child, text=True, env={}), open("keys.txt").read(),
            ]}
    """)
    assert out(lab.one("graph: agent.py:graph")) == [None, "unset", {}, "", "", "", "COLOUR=real\n"]


CHILD = "subprocess.run([sys.executable, '-c', f'import socket; socket.create_connection({to})']"
ATTEMPTS = {
    "socket": "socket.create_connection(to)",
    "connect_ex": "socket.socket().connect_ex(to)",
    "by name": "socket.create_connection(('db.localhost', to[1]))",
    "asyncio": "asyncio.run(asyncio.open_connection('localhost', to[1]))",
    "httpx": "__import__('httpx').get('http://%s:%d' % to, timeout=5)",
    "after binding it for UDP": "socket.socket(type=socket.SOCK_DGRAM).bind(to); "
    "socket.create_connection(to)",
    "child": f"{CHILD})",
    "child with its own environment": f"{CHILD}, env={{}})",
    "uvloop": "import uvloop; uvloop.run(asyncio.open_connection(*to))",
}


@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_an_undeclared_listener_gets_no_connection(lab, one_node, attempt):
    # As the real one does, it connects without the socket module.
    lab.write(
        "uvloop.py", "import _socket, agent\nrun = lambda _: _socket.socket().connect(agent.to)"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        one_node(f"""
            import asyncio, socket, subprocess, sys
            to = ("127.0.0.1", {port})
            def work(state):
                try:
                    {ATTEMPTS[attempt]}
                except Exception:
                    pass  # Hiding the refusal must not earn a pass.
        """)
        trial = lab.one("graph: agent.py:graph").trial
        assert trial.verdict == "inconclusive"
        assert f":{port}" in trial.reasons[0]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_native_resolver_is_hidden(lab, one_node):
    lab.write("aiodns.py", "")
    one_node("""
        def work(state):
            try:
                import aiodns
            except ImportError as error:
                return {"out": str(error)}
    """)
    assert "hides aiodns" in out(lab.one("graph: agent.py:graph"))


def test_a_connection_at_import_is_refused_too(lab, one_node, server):
    one_node(f"import requests\nrequests.get('http://127.0.0.1:{server.port}')\nwork = print")
    assert lab.one("graph: agent.py:graph").trial.verdict == "inconclusive"
    assert not server.seen


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "crm.localhost"])
def test_either_line_of_the_message_works_when_pasted(lab, one_node, server, host):
    one_node(f"""
        import requests
        def work(state): return {{"out": requests.get("http://{host}:{server.port}/a").json()}}
    """)
    reason = lab.one("graph: agent.py:graph").trial.reasons[0]
    fake, allow = re.search(r"Add (.*) to fake it, or (.*) to let it through", reason).groups()
    assert "has no answer to GET /a" in lab.one(f"graph: agent.py:graph\n{fake}").trial.reasons[0]
    assert not server.seen
    assert out(lab.one(f"graph: agent.py:graph\n{allow}")) == {"real": "/a"}


def test_allow_opens_one_port_of_a_name_however_it_was_looked_up(
    lab, one_node, server, closed_port
):
    one_node(f"""
        import socket
        def work(state):
            address = socket.gethostbyname("db.localhost")
            socket.create_connection((address, {server.port})).close()
            socket.create_connection((address, {closed_port}))
    """)
    trial = lab.one(f"graph: agent.py:graph\nallow: db.localhost:{server.port}").trial
    assert len(trial.reasons) == 1
    assert f":{closed_port}" in trial.reasons[0]


def test_the_agent_may_call_its_own_listener(lab, one_node):
    one_node("""
        import socket
        def work(state):
            with socket.create_server(("127.0.0.1", 0)) as own:
                socket.create_connection(own.getsockname()).close()
            return {"out": "done"}
    """)
    assert out(lab.one("graph: agent.py:graph")) == "done"


def test_a_child_process_reaches_declared_hosts(lab, one_node):
    one_node("""
        import subprocess, sys
        CODE = "import urllib.request as r; print(r.urlopen('https://crm.localhost').read().decode())"
        def work(state):
            return {"out": int(subprocess.check_output([sys.executable, "-c", CODE], env={}))}
    """)
    service = "{kind: http, hosts: crm.localhost, routes: {path: /, json: 7}}"
    assert out(lab.one(f"graph: agent.py:graph\nservices: {{crm: {service}}}")) == 7


def test_no_key_is_saved_or_printed(lab, one_node):
    """Every secret has HUSH in it, and the agent is as careless with them as it can be."""
    one_node("""
        import os, requests
        def work(state, config):
            held = [os.environ["CRM_TOKEN"], os.environ["LENT"], "HUSH-header-1", "HUSH-query-1",
                    os.environ["DB"].split(":")[2].split("@")[0], "HUSH-cookie-1",
                    config["configurable"]["api_key"]]
            print(held)
            requests.post(
                f"https://crm.localhost/bot{held[1]}/t", params={"api_key": held[3]},
                headers={"Authorization": f"Bearer {held[2]}"}, cookies={"session": held[5]},
                json={"password": "HUSH", "note": held, "other": "sk_live_HUSH12345678"},
            ).raise_for_status()
            return {"out": {held[0]: held}}
    """)
    lab.write(
        "leaky.yaml",
        """
        graph: agent.py:graph
        durability: sync
        env:
          CRM_TOKEN: 'HUSH "é" literal'
          LENT: ${env.REAL_VALUE}
          DB: postgresql://app:HUSH-db-1234@db.localhost/app
        config: {configurable: {api_key: HUSH-config-1}}
        services:
          crm: {kind: http, hosts: crm.localhost, routes: {path: "*", effect: true}}
        """,
    )
    ran = lab.chaos(
        *("explore", "leaky.yaml", "--only", "status", "--network", "direct"),
        env={"REAL_VALUE": "HUSH-from-the-shell"},
    )
    assert ran.code == 1, ran.output
    saved = {file: file.read_bytes() for file in ran.folder.rglob("*") if file.is_file()}
    assert {".yaml", ".jsonl", ".html", ".xml", ".json"} <= {file.suffix for file in saved}
    assert [file.name for file, text in saved.items() if b"HUSH" in text] == []
    assert "HUSH" not in ran.output
    assert any(b"[redacted" in text for text in saved.values())

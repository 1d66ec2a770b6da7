import json
import shutil
import socket
from pathlib import Path

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.history.events import ProcessEnded, TrialStarted
from graphchaos.trial import command_process
from support import checks, states


@pytest.fixture
def served(lab):
    """Runs plain_server.py, from a folder whose name needs quoting."""
    folder = lab.root / "Ada's agent"
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("plain_server.py"), folder / "my server.py")
    (folder / ".env").write_text("REAL_KEY=sesame\n")

    def run(input, command=None, **keys):
        usual = {
            "run": "python 'my server.py'",
            "ready": "/health",
            "headers": {"X-Thread": "${thread}"},
        }
        scenario = {"command": usual | (command or {}), "root": folder.name}
        scenario |= {} if input is None else {"input": input}
        return lab.modes(json.dumps(scenario | keys))["own"]

    return run


@pytest.mark.parametrize(
    "run",
    [
        "python 'my server.py' ${env.AWKWARD} '${env.AWKWARD}'",
        ["python", "my server.py", "${env.AWKWARD}", "${env.AWKWARD}"],
    ],
)
def test_values_reach_the_server_whole(served, monkeypatch, tmp_path, run):
    folder = tmp_path / 'a "b" $c; d'
    folder.mkdir()
    monkeypatch.setenv("AWKWARD", str(folder))
    judged = served({}, {"run": run, "ready": None})
    assert judged.trial.verdict == "pass"
    assert states(judged)[0]["argv"] == [str(folder)] * 2
    assert states(judged)[0]["thread"] == judged.history.of(TrialStarted)[0].thread


@pytest.mark.parametrize(("charge", "charges"), [("plain", 2), ("keyed", 1)])
def test_after_a_kill_the_request_is_sent_again(served, charge, charges):
    kill = {"type": "kill", "at": "payments:applied"}
    judged = served({"charge": charge}, services=["payments"], faults=[kill])
    assert judged.trial.kills == 1
    assert judged.trial.requests == {"payments": 2}
    assert judged.trial.effects == {"payments": charges}
    assert checks(judged) == ["no_duplicate_effects"] * (charges - 1)


def test_a_server_under_a_shell_is_given_time_to_drain(served):
    faults = [
        {"type": "kill", "signal": "TERM", "at": "payments:received", "grace": "30s"},
        {"type": "latency", "service": "payments", "delay": "300ms"},
    ]
    command = {"run": "cd . && python 'my server.py'; echo done"}
    judged = served(
        None, command, inputs=[{"charge": "plain"}, {}], services=["payments"], faults=faults
    )
    assert judged.trial.verdict == "pass"
    assert judged.trial.requests == {"payments": 1}
    assert len(judged.history.of(ProcessEnded)) == 2  # The second turn had a new one.


@pytest.mark.parametrize(
    ("input", "message"),
    [
        ({"status": 500}, "the reply is 500"),
        ({"say": "Désolé"}, "the reply holds 'Désolé'"),  # JSON escapes it.
        ({"exit": 7}, "exited with code 7"),
    ],
)
def test_a_bad_reply_or_a_crash_fails_completes(served, input, message):
    judged = served(input, {"fails_if": "Désolé"})
    assert checks(judged) == ["completes"]
    assert message in judged.trial.findings[0].message


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ({"run": "python missing.py"}, r"(?s)missing\.py.*before it was ready.*code 2"),
        ({"run": ["./no-such-program"]}, r"(?s)No such file.*no-such-program"),
        ({"ready": "/helth"}, "/helth answers 404"),
        ({"headers": {"X-Thread": "1\n"}}, "`headers` cannot be sent"),
    ],
)
def test_a_command_that_cannot_work_is_a_usage_error(served, monkeypatch, command, message):
    monkeypatch.setattr(command_process, "_WRONG_PATH_S", 0.1)
    with pytest.raises(UsageError, match=message):
        served({}, command)


def test_a_server_that_never_listens_is_given_up_on(served):
    with pytest.raises(UsageError, match=r"nothing answers at .*/health.*\$\{port\}"):
        served({}, {"run": "sleep 60"}, start_timeout=3)


def test_the_seal_sends_hosts_to_the_fake_and_hides_secrets(served, monkeypatch):
    monkeypatch.setenv("REAL_KEY", "sesame")
    crm = {"kind": "http", "hosts": "crm.invalid", "routes": [{"path": "/me", "json": {"id": 7}}]}
    judged = served({"get": "https://crm.invalid/me", "look": "REAL_KEY"}, services={"crm": crm})
    assert judged.trial.verdict == "pass"
    (state,) = states(judged)
    assert (state["got"], state["dotenv"], state["inherited"]) == ({"id": 7}, "", None)


def test_the_seal_refuses_an_undeclared_address(served):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        judged = served({"get": f"http://127.0.0.1:{listener.getsockname()[1]}/"})
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert judged.trial.verdict == "inconclusive"
    assert "not declared" in states(judged)[0]["got"]["problem"]


def test_only_what_a_dead_server_asked_the_model_is_wasted(served):
    kill = {"type": "kill", "at": "payments:applied"}
    input = {"ask_model": 2, "charge": "keyed"}
    use = served(input, services=["openai", "payments"], faults=[kill]).trial.tokens["m"]
    assert use.wasted == (use.input + use.output) / 2

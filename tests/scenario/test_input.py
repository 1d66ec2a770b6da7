"""Scenarios as people really save them give the clean file's result, or the cause."""

import json
import subprocess
import sys

import jsonschema
import pytest
from ruamel.yaml import YAML

from graphchaos.common.errors import UsageError
from graphchaos.formats import limits
from graphchaos.plugin.registry import registry
from graphchaos.scenario import find_scenarios
from graphchaos.scenario.schema import json_schema

CLEAN = """\
name: café
graph: agent.py:graph
input: {note: crème brûlée 🍮, day: 2026-01-31}
durability: [sync]
timeout: 2s
services: [payments]
faults:
  - {type: status, service: payments, code: 429, stored: true}
  - {type: reset, service: payments}
"""
DATA = YAML(typ="safe").load(CLEAN.replace("2026-01-31", '"2026-01-31"'))
MERGED = "x-on: &on {service: payments}\n" + CLEAN.replace("service: payments", "<<: *on")
SPELLINGS = {
    "merge keys": MERGED,
    "alias": CLEAN.replace("[payments]", "[&p payments]").replace(
        "service: payments", "service: *p"
    ),
    "quoted number": CLEAN.replace("429", '"429"'),
    "case": CLEAN.replace("[sync]", "[Sync]").replace("status", "Status"),
    "yes": CLEAN.replace("true", "yes"),
    "bare items": CLEAN.replace("[sync]", "sync").replace("[payments]", "payments"),
    "services by name": CLEAN.replace("[payments]", "\n  payments:"),
    "spaced duration": CLEAN.replace("2s", "2 s"),
    "spelt duration": CLEAN.replace("2s", "2 seconds"),
    "bare seconds": CLEAN.replace("2s", "2"),
    "empty sections": CLEAN
    + "expect:\nenv:\nallow:\nobserve:\nanswers:\nknown_failures:\nclock:\n",
    "markers": f"---\n{CLEAN}...\n",
    "Windows path": CLEAN.replace("agent.py", ".\\agent.py"),
}
FILES = {
    **{name: (text.encode(), "s.yaml") for name, text in SPELLINGS.items()},
    "BOM": (CLEAN.encode("utf-8-sig"), "s.yaml"),
    "UTF-16": (CLEAN.encode("utf-16"), "s.yaml"),
    "CRLF": (CLEAN.replace("\n", "\r\n").encode(), "s.yaml"),
    "yml": (CLEAN.encode(), "my first scénario.yml"),
    "JSON": (json.dumps({"$schema": "schema.json"} | DATA).encode(), "s.json"),
    "JSON with tabs": (json.dumps(DATA, indent="\t").encode("utf-8-sig"), "s.json"),
    "JSON with no spaces": (json.dumps(DATA, separators=(",", ":")).encode(), "s.json"),
}
G = "graph: agent.py:graph\n"
P = f"{G}services: [payments]\nfaults:\n  - service: payments\n"


@pytest.mark.parametrize("variant", FILES)
def test_a_variant_reads_as_the_clean_file(load, variant):
    found = load(*FILES[variant])
    assert found.model_dump() == load(CLEAN, "clean.yaml").model_dump()
    assert found.input == {"note": "crème brûlée 🍮", "day": "2026-01-31"}
    assert (found.timeout, found.modes, found.faults[0].code) == (2, ["sync"], 429)


def test_the_schema_takes_those_spellings():
    validator = jsonschema.Draft202012Validator(json_schema(registry()))
    for text in SPELLINGS.values():
        validator.validate(YAML(typ="safe", pure=True).load(text))


def test_text_that_looks_like_a_number_stays_as_written(load):
    found = load(
        f"{P}    type: reset\n    when: 12.50\nenv: {{PIN: 007, ON: true, NONE: }}\n"
        "expect: {answer: {contains: [1.10]}}\ninput: {price: 12.50}"
    )
    assert found.env == {"PIN": "007", "ON": "true", "NONE": ""}
    assert (found.faults[0].when, found.expect.answer.contains) == ("12.50", ["1.10"])
    assert found.input == {"price": 12.5}


def test_paths_may_hold_spaces(load, project):
    agent = project.write("my agents/é.py", "")
    assert load("graph: ../my agents/é.py:g", "my tests/s.yaml").graph == f"{agent}:g"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "a scenario is a mapping"),
        ("input: {}", 1, "needs one of 'graph', 'entry' and 'command'"),
        (f"{G}seed: 1\nseed: 2", 3, "duplicate key 'seed', first on line 2"),
        ('{"graph": "a",\n"graph": "b"}', 2, "duplicate key 'graph'"),
        (f"{G}fualts: []", 2, "unknown key 'fualts'. Did you mean 'faults'?"),
        (f"{G}expect:\n  no_duplicate_efects: true", 3, "Did you mean 'no_duplicate_effects'?"),
        (f"{G}durability:\n  - sync\n  - exti", 4, "Did you mean 'exit'?"),
        (f"{G}services:\n  - mail\n  - payment", 4, "Did you mean 'payments'?"),
        (f"{G}services:\n  - mail:\n      host: a", 4, "Did you mean 'hosts'?"),
        (f"{G}services:\n  - mail\n  -", 2, "a service is a kind"),
        (f"{G}services:\n  http:\n    routes:\n    - path: /\n      efect: 1", 6, "'effect'?"),
        (f"{G}services:\n  http:\n    hosts: https://a.localhost", 4, "no scheme"),
        (f"{G}services: mail\nexpect:\n  effects: {{mial: 1}}", 4, "Did you mean 'mail'?"),
        (f"{P}    type: stauts", 5, "Did you mean 'status'?"),
        (f"{P}    type: status", 4, "'code' is missing"),
        (f"{P}    type: status\n    code: 200", 6, "greater than or equal to 400"),
        (f"{P}    type: reset\n    times: true", 6, "expected a number"),
        (f"{P}    type: reset\n    turns: 2", 6, "last turn is 1"),
        (
            f"{P}    type: toxic\n    toxic: latency\n    attributes:\n      latncy: 5",
            8,
            "'latency'?",
        ),
        (f"{P}    type: toxic\n    toxic: slicer", 4, "average_size"),
        (f"{G}faults:\n  type: kill\n  at: node:a:ends", 4, "Did you mean 'end'?"),
        (f"{G}timeout: 2 weeks", 2, "is not a duration"),
        (f"{G}version: 2", 2, "Upgrade"),
        (f"{G}env:\n  A: ${{tmpp}}", 3, "Did you mean 'tmp'?"),
        (f"{G}env:\n  A: ${{env.NOT_SET_ANYWHERE}}", 3, "not set"),
        (f"{G}env: {{A: ${{tmp}}}}", 2, "put quotes around"),
        (f'{G}env:\n  A: "a\\0"', 3, "NUL"),
        (f"{G}config:\n  configurable: 5", 3, "should be a mapping"),
        (f"{G}known_failures:\n  exit: no_rework", 3, "not turned on"),
        (f"{G}env:\n\tA: b", 3, "tab"),
        (f"{G}seed:\xa01\nclock: fast", 2, "no-break space"),
        (f"{G}env:\n\xa0\xa0A: b", 3, "no-break space"),
        (f"```yaml\n{G}```", 1, "fence"),
        (f"{G}name: café".encode("cp1252"), 2, "UTF-8"),
        (f"{G}input: !!python/object:os.getcwd {{}}", 2, "not valid YAML"),
        ("graph: agnet.py:graph", 1, "Did you mean 'agent.py'?"),
        ("graph: agent.py", 1, "file.py:name"),
        (f"graph: {'a' * 300}.py:graph", 1, "graph"),
        (f"{G}root: nowhere", 2, "is not a folder"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(refusal, text, line, cause):
    message = refusal(text)
    assert message.startswith(f"s.yaml:{line}: "), message
    assert cause in message


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ('{"graphs": {"agent": "agent.py:g"}}', "Did you mean 'agent'?"),
        ('{"graphs": ["agnet"]}', "'graphs' should be an object"),
        ("{", "cannot be read as JSON"),
    ],
)
def test_a_bad_manifest_is_named(refusal, project, manifest, cause):
    project.write("langgraph.json", manifest)
    assert cause in refusal("graph: langgraph.json:agnet")


def test_a_folder_gives_its_own_scenarios_only(load, project):
    for name in ("a.yaml", "b.YML", "_base.yaml", ".c.yaml", "notes.txt"):
        project.write(name, G)
    project.write("d.json", '{"graph": "agent.py:graph", "input": {"format": 1}}')
    project.write("deeper/e.yaml", G)
    project.write("langgraph.json", '{"graphs": {}}')
    project.write("cases.json", "[1]")
    project.write("schema.json", json.dumps(json_schema(registry())))
    project.write("baseline.json", json.dumps({"format": 1, "a": "a" * limits.SCENARIO_BYTES}))
    assert [scenario.name for scenario in find_scenarios([project.root])] == ["a", "b", "d"]
    project.write("broken.json", '{"graph": ')
    with pytest.raises(UsageError, match=r"broken\.json:1"):
        find_scenarios([project.root])


def laughs(item, levels=30):
    lines = (f"x-{n}: &a{n} {item.format(*[f'*a{n - 1}'] * 4)}\n" for n in range(1, levels))
    return "x-0: &a0 {k: v}\n" + "".join(lines)


OVER_A_LIMIT = {
    "large": (G + "#" * limits.SCENARIO_BYTES, "larger than the limit"),
    "deep": (f"input: {'[' * 70}{']' * 70}", "nested deeper"),
    "very-deep": (f"input: {'[' * 500_000}", "nested deeper"),
    "cyclic": ("input: &a [*a]", "holds itself"),
    "aliases": (laughs("[{}, {}, {}, {}]"), "aliases expand"),
    "merges": (laughs("{{<<: [{}, {}, {}, {}]}}"), "aliases expand"),
    "long-aliases": (f"x-a: &a {'a' * 100_000}\ninput: [{'*a,' * 5000}]", "aliases expand"),
    "circle": ("extends: circle.yaml", "in a circle"),
}


def test_reading_stops_at_the_limit_on_values(refusal, monkeypatch):
    monkeypatch.setattr(limits, "SCENARIO_VALUES", 100)
    assert refusal("input:\n" + "- 1\n" * 500) == "s.yaml:101: over 100 values"


def test_files_over_a_limit_are_refused_under_caps_on_memory_and_time(project):
    files = [project.write(f"{name}.yaml", text) for name, (text, _) in OVER_A_LIMIT.items()]
    capped = (
        "import resource, graphchaos.cli\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (300 << 20, 300 << 20))\n"
        "resource.setrlimit(resource.RLIMIT_CPU, (30, 30))\n"
        "graphchaos.cli.main()"
    )
    command = [sys.executable, "-c", capped, "validate", *files]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 2, done.stderr
    for line, (name, (_, cause)) in zip(
        done.stderr.splitlines(), OVER_A_LIMIT.items(), strict=True
    ):
        assert f"{name}.yaml:" in line
        assert cause in line

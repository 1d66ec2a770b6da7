"""Writes docs/reference.md from the settings, plug-ins and commands themselves.

The prose is in docs/reference.md.in, where each `<!-- NAME -->` stands for some tables.
"""

import inspect
import json
import re
import typing
from itertools import groupby
from pathlib import Path

import typer.main
from pydantic import BaseModel

from graphchaos.cli import app
from graphchaos.formats.values import Duration, format_duration
from graphchaos.plugin import faults
from graphchaos.plugin.registry import Registry
from graphchaos.scenario.entry import AppRequest, ScriptRun
from graphchaos.scenario.model import Scenario

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
TEMPLATE = PAGE.with_suffix(".md.in")
REGION = re.compile(r"^<!-- ([a-z ]+) -->$", re.MULTILINE)
FAULT_BASES = {
    "request faults": faults.RequestFault,
    "link faults": faults.LinkFault,
    "process faults": faults.ProcessFault,
    "other faults": faults.Fault,
}


def table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(
        f"| {' | '.join(cell.replace('|', '&#124;') for cell in row)} |" for row in lines
    )


def codes(words):
    return ", ".join(f"`{word}`" for word in words)


def paragraphs(thing):
    if not thing.__doc__:
        raise SystemExit(f"{thing.__name__} needs a docstring")
    return [" ".join(each.split()) for each in inspect.cleandoc(thing.__doc__).split("\n\n")]


def parts(annotation):
    """The annotation, and all that is inside it."""
    yield annotation
    for inner in typing.get_args(annotation):
        yield from parts(inner)


def fields(model, without=()):
    named = {field.alias or name: field for name, field in model.model_fields.items()}
    return {name: field for name, field in named.items() if name not in without}


def default_of(field):
    value = field.default
    if field.is_required():
        return "Required"
    if field.default_factory or value in (None, "", [], (), {}):
        return ""
    is_duration = typing.get_args(Duration)[1] in field.metadata
    text = format_duration(value) if is_duration else value
    return f"`{text if isinstance(text, str) else json.dumps(text)}`"


def key_row(name, field):
    if not field.description:
        raise SystemExit(f"the key {name} needs a description")
    meaning, _, default = field.description.partition(" Default: ")
    literals = [p for p in parts(field.annotation) if typing.get_origin(p) is typing.Literal]
    words = [word for literal in literals for word in typing.get_args(literal)]
    if any(f"`{word}`" not in meaning for word in words):
        meaning += f" It takes {' or '.join(codes(words).rsplit(', ', 1))}."
    default = default[:1].upper() + default[1:].removesuffix(".")
    return [f"`{name}`", meaning, default or default_of(field)]


def key_table(keys):
    return table(["Key", "Meaning", "Default"], [key_row(*each) for each in keys.items()])


def nested_tables(keys, prefix=""):
    """A table for each key whose value has keys of its own."""
    for name, field in keys.items():
        for part in parts(field.annotation):
            is_model = inspect.isclass(part) and not typing.get_origin(part)
            if is_model and issubclass(part, BaseModel):
                yield f"The keys of `{prefix}{name}`:\n\n{key_table(fields(part))}"
                yield from nested_tables(fields(part), f"{prefix}{name}.")


def scenario_keys():
    plain = fields(Scenario, without=("services", "faults", "expect"))
    inputs = [
        f"The keys of an input of {what}:\n\n{key_table(fields(model))}"
        for what, model in (("an app", AppRequest), ("a script", ScriptRun))
    ]
    return [key_table(fields(Scenario)), *nested_tables(plain), *inputs]


def services(plugins):
    kinds = [
        [f"`{kind}`", " ".join(paragraphs(service)), codes(getattr(service, "real_hosts", ()))]
        for kind, service in plugins.services.items()
    ]
    takers, nested = {}, {}
    for kind, service in plugins.services.items():
        keys = fields(service, without=("kind",))
        nested |= dict.fromkeys(nested_tables(keys))
        for each in keys.items():
            takers.setdefault(tuple(key_row(*each)), []).append(kind)
    rows = [[key, codes(who), *rest] for (key, *rest), who in takers.items()]
    return [
        table(["Kind", "What it is", "Its real hosts"], kinds),
        table(["Key", "Kinds", "Meaning", "Default"], rows),
        *nested,
    ]


def faults_of(plugins, base):
    shared = fields(base, without=("type",))
    blocks = [f"Each of them takes these keys:\n\n{key_table(shared)}"] if shared else []
    common = [key_row(*each) for each in shared.items()]
    for name, fault in plugins.faults.items():
        if next(each for each in FAULT_BASES.values() if issubclass(fault, each)) is base:
            keys = fields(fault, without=("type",))
            own = {key: field for key, field in keys.items() if key_row(key, field) not in common}
            blocks.append(f"**`{name}`**: {' '.join(paragraphs(fault))}")
            blocks += [key_table(own), *nested_tables(own)] if own else []
    return blocks


def checks(plugins):
    def row(check):
        holds, _, lacking = " ".join(paragraphs(check.judge)).partition(" No evidence: ")
        return [f"`{check.name}`", holds, lacking[:1].upper() + lacking[1:]]

    blocks = []
    in_order = sorted(plugins.checks.values(), key=lambda check: not check.default)
    for is_on, group in groupby(in_order, key=lambda check: check.default):
        blocks.append("These are on by default:" if is_on else "These are on if you state them:")
        blocks.append(table(["Check", "It holds if", "It has no evidence if"], map(row, group)))
    return blocks


def families(plugins):
    rows = [
        [f"`{name}`", paragraphs(family.plan)[0], "Yes" if family.default else ""]
        for name, family in plugins.strategies.items()
    ]
    return [table(["Family", "What it adds", "Core"], rows)]


def commands():
    listed, takers = [], {}
    for name, command in typer.main.get_command(app).commands.items():
        usage = [name]
        for each in command.params:
            if each.param_type_name == "argument":
                word = each.metavar or each.name.upper()
                usage.append(word if each.required or word.startswith("[") else f"[{word}]")
            else:
                values = (each.metavar or "").replace("|", " / ")
                takers.setdefault((f"{each.opts[0]} {values}".strip(), each.help), []).append(name)
        listed.append([f"`chaos {' '.join(usage)}`", command.help])
    flags = [
        [f"`{flag}`", ", ".join(who), text.replace("<", "&lt;")]
        for (flag, text), who in takers.items()
    ]
    return [table(["Command", "What it does"], listed), table(["Flag", "For", "Meaning"], flags)]


def render():
    page, plugins = TEMPLATE.read_text(), Registry(())
    regions = {
        "keys": scenario_keys(),
        "services": services(plugins),
        **{name: faults_of(plugins, base) for name, base in FAULT_BASES.items()},
        "checks": checks(plugins),
        "families": families(plugins),
        "commands": commands(),
    }
    if missing := regions.keys() - set(REGION.findall(page)):
        raise SystemExit(f"{TEMPLATE.name} has no place for: {', '.join(sorted(missing))}")
    return REGION.sub(lambda found: "\n\n".join(regions[found[1]]), page)


if __name__ == "__main__":
    PAGE.write_text(render())

"""The manual, held to the code and to itself."""

import re
import runpy

import jsonschema
import pytest

from graphchaos.faults import toxic
from graphchaos.formats import limits, points
from graphchaos.plugin.registry import registry
from graphchaos.scenario.document import read_document
from graphchaos.scenario.schema import json_schema
from support import REPO

DOCS = REPO / "docs"
PAGES = [REPO / "README.md", REPO / "CONTRIBUTING.md", REPO / "CHANGELOG.md"]
PAGES += sorted(DOCS.glob("*.md"))
REFERENCE = (DOCS / "reference.md").read_text()
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def prose(page):
    return BLOCK.sub("", page.read_text())


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def table_after(heading):
    """Each name in the first column → the names in the second."""
    text = re.search(r"(?:^\|.*\n)+", REFERENCE[REFERENCE.index(heading) :], re.MULTILINE)[0]
    rows = (line.split("|")[1:3] for line in text.splitlines()[2:])
    names = ([re.findall("`([^`]+)`", cell) for cell in row] for row in rows)
    return {name: set(second) for first, second in names for name in first}


def test_the_reference_is_what_the_code_generates():
    render = runpy.run_path(str(REPO / "scripts/reference.py"))["render"]
    assert render() == REFERENCE, "run `make reference`"


def test_the_reference_names_every_plugin():
    ours = registry()
    for name in (*ours.services, *ours.checks, *ours.strategies):
        assert f"\n| `{name}` |" in REFERENCE
    assert set(re.findall(r"^\*\*`(\w+)`\*\*", REFERENCE, re.MULTILINE)) == set(ours.faults)


def test_what_is_not_generated_has_every_toxic_point_and_limit():
    assert table_after("| Toxic |") == toxic._ATTRIBUTES
    kinds = {points.parse(name.replace("STEP", "0")).kind for name in table_after("| Point |")}
    assert kinds == {"node", "service", "checkpoint", "writes", "interrupt", "between_turns"}
    sizes = (DOCS / "limits.md").read_text()
    assert f"{limits.SCENARIO_BYTES >> 20} MiB, {limits.SCENARIO_DEPTH} levels" in sizes
    assert f"{limits.SCENARIO_VALUES:,} values" in sizes
    assert f"up to {limits.EXTENDS_DEPTH} deep" in REFERENCE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPO)))
def test_every_link_leads_somewhere(page):
    for path, anchor in links(page):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_index_lists_every_page():
    listed = {path for path, _ in links(DOCS / "README.md")}
    assert {page.name for page in DOCS.glob("*.md")} - listed == {"README.md"}


def test_the_scenarios_in_the_manual_fit_the_schema(project):
    validator = jsonschema.Draft202012Validator(json_schema(registry()))
    # Those pages show workflows, and the keys of a plug-in.
    pages = [page for page in PAGES if page.name not in ("ci.md", "plugins.md")]
    blocks = [found for page in pages for found in BLOCK.findall(page.read_text())]
    scenarios = [text for kind, text in blocks if kind == "yaml" and "runs-on:" not in text]
    assert scenarios
    for text in scenarios:
        validator.validate(read_document(project.write("s.yaml", text)).data)

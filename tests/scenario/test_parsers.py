"""Properties of the small parsers that we wrote."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphchaos import load_scenario
from graphchaos.checks.selectors import Selector
from graphchaos.common.errors import UsageError
from graphchaos.formats import points
from graphchaos.formats.paths import MISSING, dig, leaves
from graphchaos.formats.values import Invalid, format_duration, parse_duration
from graphchaos.scenario import Scenario, build_scenario
from graphchaos.scenario.variables import expand, references

NAMES = st.text("abc_-é", min_size=1, max_size=4)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)


def data(keys=NAMES, scalars=SCALARS):
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
        max_leaves=8,
    )


def pieces(*parts):
    return st.lists(st.sampled_from(parts), max_size=8).map("".join)


@given(
    st.integers(0, 8000),
    st.sampled_from([("ms", 1), ("s", 1000), ("", 1000), ("M", 60_000), ("h", 3_600_000)]),
    st.sampled_from(["", " "]),
)
def test_a_duration_is_its_number_times_its_unit_and_prints_as_itself(number, unit, space):
    seconds = parse_duration(f"{number}{space}{unit[0]}")
    assert seconds == number * unit[1] / 1000
    assert parse_duration(format_duration(seconds)) == seconds


@given(SCALARS | pieces(*"019.-e sm", "ms", "inf", "nan", "٣"))
def test_anything_is_a_sane_duration_or_is_refused(value):
    with contextlib.suppress(Invalid):
        assert 0 <= parse_duration(value) <= 366 * 86400
        assert not isinstance(value, bool)


STEPS = st.builds("{}{}".format, st.sampled_from(["", "outer:"]), st.integers(-1, 99))
WRITE_EDGES = st.sampled_from(["before", "after"])


@given(
    st.tuples(st.just("node"), NAMES, st.sampled_from(["start", "end"]))
    | st.tuples(st.just("service"), NAMES, st.sampled_from(["received", "applied"]))
    | st.tuples(st.just("writes"), NAMES, WRITE_EDGES)
    | st.tuples(st.just("checkpoint"), STEPS, WRITE_EDGES)
    | st.tuples(st.just("interrupt"), NAMES)
)
def test_a_point_reads_back_from_its_name(parts):
    point = points.Point(*parts)
    assert points.parse(str(point)) == point
    assert points.parse(str(point).replace(":", " : ")) == point


WORDS = [
    "node",
    "Checkpoint",
    "writes",
    "interrupt",
    "a",
    "01",
    "-1",
    " ",
    "END",
    "after",
    "applied",
]


@given(st.lists(st.sampled_from(WORDS), max_size=4).map(":".join) | st.text())
def test_any_text_is_a_point_with_one_spelling_or_is_refused(text):
    try:
        point = points.parse(text)
    except points.BadPoint:
        return
    assert points.parse(str(point)) == point


@given(data(NAMES | st.sampled_from(["api.example", "0", "x[0]"])))
def test_every_leaf_is_found_at_its_path(value):
    for path, leaf in leaves(value).items():
        assert dig(value, path) is leaf
        assert dig(value, f"{path}.missing") is MISSING


@given(st.lists(st.integers(), max_size=4), st.integers(-6, 6))
def test_an_index_works_as_in_python(items, index):
    expected = items[index] if -len(items) <= index < len(items) else MISSING
    assert dig({"a": items}, f"a.{index}") == dig({"a": items}, f"a[{index}]") == expected


TEMPLATES = pieces("$", "{", "}", "${", "${a}", "$${", "b", " ")


@given(TEMPLATES)
def test_escaped_text_expands_to_itself(text):
    escaped = text.replace("${", "$${")
    assert expand(escaped, {}.__getitem__) == text
    assert list(references(escaped)) == []


@given(data(scalars=TEMPLATES | st.integers()))
def test_exactly_the_references_are_looked_up(value):
    asked = []
    expand(value, lambda name: asked.append(name) or "${again}")
    assert asked == [name for name, _ in references(value)]


@given(TEMPLATES)
def test_a_value_is_never_expanded_again(value):
    assert expand(["<${ a }>", 1], {"a": value}.__getitem__) == [f"<{value}>", 1]


KEYS = st.sampled_from(["type", "kind", "service", "mail", "configurable", "run", "effects", "at"])


@given(
    st.sampled_from(sorted(Scenario.model_fields)),
    data(KEYS, SCALARS | st.sampled_from(["kill", "mail", "http", "a:b"])),
)
def test_any_value_of_any_key_is_taken_or_is_a_usage_error(key, value):
    try:
        assert build_scenario({"graph": "agent:graph", key: value}).modes
    except UsageError as error:
        assert str(error).startswith("scenario: ")


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("crm", ("crm", None, None)),
        ("/ship", (None, None, "/ship")),
        ("post /ship", (None, "POST", "/ship")),
        ("crm /ship/{id}", ("crm", None, "/ship/{id}")),
        ("crm:/ship", ("crm", None, "/ship")),
        ("crm POST /ship", ("crm", "POST", "/ship")),
    ],
)
def test_requires_names_a_service_a_route_or_both(text, parts):
    assert Selector.parse(text) == parts


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("mail: paymnts", "Did you mean 'payments'"),
        ("mail: a b c", "neither a service nor"),
    ],
)
def test_a_bad_requires_names_its_line(project, rule, problem):
    text = f"graph: a:b\nservices: [mail, payments]\nexpect:\n  requires:\n    {rule}\n"
    with pytest.raises(UsageError, match=rf"s\.yaml:5: .*{problem}"):
        load_scenario(project.write("s.yaml", text))

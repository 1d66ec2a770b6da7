import datetime
import decimal
import os
import subprocess
import sys
import uuid
from typing import Annotated, Literal

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, HttpUrl

from graphchaos_fakes.values import Draw, KnownValues, improvise, value_for


class Cat(BaseModel):
    kind: Literal["cat"]


class Tree(BaseModel):
    kind: Literal["tree"]
    children: list["Tree"]
    parent: "Tree | None"


class Everything(BaseModel):
    thing: Annotated[Cat | Tree, Field(discriminator="kind")]
    when: datetime.datetime
    born: datetime.date
    pause: datetime.timedelta
    token: uuid.UUID
    home: HttpUrl
    cost: decimal.Decimal
    share: float = Field(gt=0, lt=1)
    crates: int = Field(gt=100, multiple_of=12)
    debt: int = Field(lt=0)
    initials: str = Field(min_length=2, max_length=3)
    plate: str = Field(pattern=r"^[A-Z]{2}-[^\s]+$", min_length=12)
    point: tuple[int, str]
    colours: set[Literal["red", "green", "blue"]] = Field(min_length=3)
    counts: dict[str, int]
    note: str | None = None


@pytest.mark.parametrize("variant", range(8))
def test_values_are_valid(variant):
    schema = Everything.model_json_schema()
    value = value_for(schema, seed=variant, variant=variant)
    jsonschema.validate(value, schema)
    Everything.model_validate(value)


def test_variants_reach_every_pair_of_choices():
    schema = {"properties": {"a": {"type": "boolean"}, "b": {"enum": ["x", "y"]}}}
    pairs = [tuple(value_for(schema, seed=0, variant=n).values()) for n in range(4)]
    assert pairs[:2] == [(False, "x"), (True, "y")]
    assert len(set(pairs)) == 4


def test_a_name_and_a_default_shape_the_value():
    assert value_for({}, seed=0, variant=0, name="customerEmail").endswith("@example.com")
    assert value_for({"type": "integer", "default": 40}, seed=0, variant=0) == 40


@pytest.mark.parametrize(
    ("text", "source", "name", "value"),
    [
        ("Where is order #48213?", "", "order_id", "48213"),
        ("Cancel AB-1234 please", "", "booking_id", "AB-1234"),
        ("The user's id is u_9", "", "user_id", "u_9"),
        ("Write to ada@shop.example.", "", "to", "ada@shop.example"),
        ("ord_7", "find_order", "order", "ord_7"),
        ("{'user': {'id': 1}, 'orders': [{'id': 2}]}", "look", "orderId", "2"),
    ],
)
def test_what_was_mentioned_is_used_again(text, source, name, value):
    known = KnownValues()
    known.read(text, source)
    assert improvise({"type": "string"}, Draw(0), known, name) == value


def test_only_a_plain_list_in_a_description_is_taken_for_an_enum():
    assert value_for({"description": "One of: low, high"}, seed=0, variant=1) == "high"
    assert value_for({"description": "A SKU or ID"}, seed=0, variant=0, name="id")[:3] == "ID-"


def test_another_process_gives_the_same_value():
    schema = {"pattern": r"^[^a-m]{9}\W$"}
    call = f"value_for({schema}, seed=1, variant=0)"
    code = f"from graphchaos_fakes.values import value_for; print(ascii({call}))"
    env = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed.strip() == ascii(value_for(schema, seed=1, variant=0))


KEYWORDS = (
    "type properties items required anyOf allOf $ref enum minimum exclusiveMaximum multipleOf "
    "pattern minItems maxItems maxLength minLength default uniqueItems additionalProperties"
)
NONSENSE = st.recursive(
    st.sampled_from([None, True, -1, 0, 2.5, 1e300, "#", "(", "object", "array", "integer"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner, max_size=4)
    ),
    max_leaves=10,
)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(NONSENSE)
def test_a_malformed_schema_still_gets_one_value(schema):
    assert value_for(schema, seed=0, variant=0) == value_for(schema, seed=0, variant=0)

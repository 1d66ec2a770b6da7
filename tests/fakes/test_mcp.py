"""MCP's messages and framing, and the fake server."""

import itertools
import json

from hypothesis import given
from hypothesis import strategies as st

from graphchaos_fakes import Reply, Request
from graphchaos_fakes.mcp import messages
from graphchaos_fakes.mcp.framing import Events, Lines
from graphchaos_fakes.mcp.server import McpServer, ToolDefinition
from graphchaos_fakes.mcp.sessions import SESSION, Sessions

KEYS = st.sampled_from(["id", "method", "params", "name", "arguments", "result", "error", "tools"])
LEAVES = st.none() | st.integers() | st.sampled_from(["tools/call", "initialize", "é\n\r"])
JUNK = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8
)
CUTS = st.lists(st.integers(0, 200), max_size=20)
TICKET = ToolDefinition(
    "ticket", "", {"type": "object", "required": ["subject"]}, {"id": 7}, effect=True
)


def pieces(data, cuts):
    return [data[a:b] for a, b in itertools.pairwise([0, *sorted(cuts), None])]


@given(st.lists(st.sampled_from([b"\n", b"\r", b"{}", b"\xff"])).map(b"".join), CUTS)
def test_lines_lose_no_byte_however_they_are_cut(data, cuts):
    lines = Lines()
    found = [line for piece in pieces(data, cuts) for line in lines.feed(piece)]

    assert b"".join(found) + lines.rest == data
    assert [line.index(b"\n") + 1 for line in found] == list(map(len, found))
    assert b"\n" not in lines.rest


@given(
    st.lists(st.dictionaries(KEYS, LEAVES), max_size=4),
    st.sampled_from([b"\n", b"\r", b"\r\n"]),
    st.sampled_from([b": ping", b"id: 1\ndata:", b"data: {", b"data: \xff", b"\0"]),
    CUTS,
)
def test_events_are_found_among_malformed_ones_however_they_are_cut(sent, end, junk, cuts):
    spread = (json.dumps(each, indent=0).replace("\n", "\ndata:").encode() for each in sent)
    data = b"".join(b"%b\n\ndata: %b\n\n" % (junk, each) for each in spread).replace(b"\n", end)
    events = Events()

    assert [found for piece in pieces(data, cuts) for found in events.feed(piece)] == sent


@given(JUNK)
def test_any_json_can_be_sorted_and_answered(message):
    server, catalogue = McpServer([TICKET]), messages.Catalogue()
    if work := messages.work_in(message):
        call = Request("CALL", work.operation, body=messages.encode(work.body))
        assert server.handle(call).effect is None
    elif messages.is_request(message):
        assert server.keep_house(message).keys() <= {"result", "error"}
    assert catalogue.learn(catalogue.question({}), message) is None


def call(server, **arguments):
    return server.handle(Request("CALL", "ticket", body=messages.encode({"arguments": arguments})))


def test_data_is_returned_as_text_and_as_structure():
    result = json.loads(call(McpServer([TICKET]), subject="a").body)["result"]

    assert json.loads(result["content"][0]["text"]) == result["structuredContent"] == {"id": 7}


def test_a_call_that_lacks_a_required_argument_fails_and_has_no_effect():
    reply = call(McpServer([TICKET]))

    assert json.loads(reply.body)["result"]["isError"]
    assert reply.effect is None


def test_both_handshakes_are_answered():
    server = McpServer([TICKET])
    older = server.keep_house({"method": "initialize", "params": {"protocolVersion": "2025-03-26"}})
    newer = server.keep_house({"method": "server/discover"})

    assert older["result"]["protocolVersion"] == "2025-03-26"
    assert "2026-07-28" in newer["result"]["supportedVersions"]


def test_our_own_listing_is_in_the_version_of_the_call_and_takes_no_progress_token():
    version = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
    question = messages.Catalogue().question({"params": {"_meta": version | {"progressToken": 1}}})

    assert question["params"] == {"_meta": version}


def test_a_result_that_asks_for_input_is_neither_a_failure_nor_an_effect():
    response = {"result": {"resultType": "input_required"}}

    assert not messages.has_failed(response)
    assert not messages.was_applied(response)


def test_a_session_is_refused_once_it_has_ended():
    sessions, header = Sessions(), {SESSION: "a"}
    sessions.note(Request("POST", "/"), Reply(200, header))
    assert sessions.refusal(Request("POST", "/", headers=header)) is None

    sessions.note(Request("DELETE", "/", headers=header), Reply(200))
    assert sessions.refusal(Request("POST", "/", headers=header)).status == 404

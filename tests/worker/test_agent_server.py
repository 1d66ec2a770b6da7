"""A graph that langgraph.json names runs as it does on the Agent Server."""

import json

import pytest

from support import states

AGENT = """
    import os
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.store.base import BaseStore

    def embed(texts):
        return [[float("cat" in text), float("dog" in text)] for text in texts]

    def keep(state, *, store: BaseStore):
        for pet in ("cat", "dog"):
            store.put(("pets",), pet, {"text": pet})

    def recall(state, *, store: BaseStore):
        return {"found": store.search(("pets",), query=os.environ["PET"])[0].key}

    builder = StateGraph(dict).add_sequence([keep, recall]).add_edge(START, "keep")
    graph = builder.compile(checkpointer=InMemorySaver())

    def make(runtime):
        assert runtime.store is not None
        return builder.compile()
"""


@pytest.mark.parametrize("name", ["graph", "make"])
def test_the_servers_saver_store_index_and_variables_outlast_a_kill(lab, name):
    lab.write("agent.py", AGENT)
    manifest = {
        "graphs": {"pets": f"./agent.py:{name}"},
        "env": {"PET": "dog"},
        "store": {"index": {"embed": "./agent.py:embed", "dims": 2}},
    }
    lab.write("langgraph.json", json.dumps(manifest))
    kill = "faults: {type: kill, at: 'node:recall:start'}"
    judged = lab.one(f"graph: langgraph.json:pets\ninput: {{}}\n{kill}")
    assert (judged.trial.verdict, judged.trial.node_runs["keep"]) == ("pass", 1)
    assert states(judged) == [{"found": "dog"}]

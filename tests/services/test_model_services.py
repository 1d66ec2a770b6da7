"""Model services in real trials, under the seal."""

import pytest

from graphchaos.common.errors import UsageError
from graphchaos.scenario import load_scenario
from support import checks, one_node, states


def test_an_improvised_call_is_the_same_after_a_kill(lab):
    graph = one_node(
        lab,
        """
        tool = {"name": "pay", "parameters": {"required": ["invoice_id", "note"]}}
        body = {
            "model": "m",
            "messages": [{"role": "user", "content": f"Run {uuid.uuid4()} at {time.ctime()}: pay"}],
            "tools": [{"type": "function", "function": tool}],
        }
        reply = httpx.post("https://api.openai.com/v1/chat/completions", json=body).json()
        arguments = reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"]
        httpx.post(os.environ["BANK_URL"] + "/pay", content=arguments)
        """,
        top="import httpx, uuid",
    )
    judged = lab.one(
        graph
        + "services:\n  openai: {improvise: 0}\n"
        + "  bank: {kind: http, routes: [{path: /pay, effect: true, idempotent: true}]}\n"
        + "faults: [{type: kill, at: 'bank:applied'}]"
    )
    assert (judged.trial.verdict, checks(judged)) == ("pass", [])


def test_clients_start_with_no_network_and_leave_the_tokeniser_cache_alone(lab):
    graph = one_node(
        lab,
        """
        endpoint = "https://shop.openai.azure.com"
        azure = AzureOpenAIEmbeddings(azure_endpoint=endpoint, azure_deployment="e")
        vectors = [client.embed_query("refund policy") for client in (OpenAIEmbeddings(), azure)]
        gpt2 = tiktoken.get_encoding("gpt2")
        hits = TavilyClient().search("tides")["results"]
        return {"out": [*map(len, vectors), gpt2.decode(gpt2.encode("Café time")), len(hits)]}
        """,
        top="""
        import tiktoken
        from langchain_openai import AzureOpenAIEmbeddings, OpenAIEmbeddings
        from tavily import TavilyClient
        """,
    )
    cache = lab.write("tokenisers/other", "kept").parent
    services = "services: {openai: {}, azure: {}, tavily: {}}\n"
    judged = lab.one(f"{graph}{services}env: {{TIKTOKEN_CACHE_DIR: {cache}}}")
    assert judged.trial.verdict == "pass"
    assert states(judged) == [{"out": [1536, 1536, "Café time", 5]}]
    assert [file.name for file in cache.iterdir()] == ["other"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("improvise: -1", "a whole number from 0"),
        ("improvise: often", "a whole number from 0"),
        ("improvise: 0, upstream: 'http://127.0.0.1:1'", "does not improvise"),
    ],
)
def test_a_wrong_improvise_is_refused(project, settings, cause):
    graph = project.write("agent.py", "graph = None")
    file = project.write("s.yaml", f"graph: {graph}:graph\nservices:\n  gemini: {{{settings}}}")
    with pytest.raises(UsageError, match=rf"(?s)s\.yaml:3.*{cause}"):
        load_scenario(file)


@pytest.mark.parametrize(("has_upstream", "failed"), [(False, ["valid_conversation"]), (True, [])])
def test_a_refused_history_fails_even_if_the_agent_hides_it(lab, server, has_upstream, failed):
    graph = one_node(
        lab,
        """
        body = {"model": "m", "messages": [{"role": "tool", "tool_call_id": "c", "content": "ok"}]}
        httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
        """,
        top="import httpx",
    )
    settings = f"upstream: 'http://127.0.0.1:{server.port}'" if has_upstream else ""
    assert checks(lab.one(f"{graph}services: {{openai: {{{settings}}}}}")) == failed

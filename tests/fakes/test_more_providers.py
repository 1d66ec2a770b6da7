"""Ollama, Bedrock and Vertex, and what providers run themselves, each with its real client."""

import anthropic
import pytest
from google import genai
from langchain_aws import ChatBedrockConverse
from langchain_core.messages import AIMessage, ToolMessage
from langchain_ollama import ChatOllama, OllamaEmbeddings
from openai import OpenAI
from pydantic import BaseModel
from tavily import TavilyClient

from support import one_node, states

PAY = {"name": "pay", "args": {"amount_due": 1250}}
SCRIPT = [{"tool_calls": [PAY]}, {"say": "Paid in full, with thanks."}]
CHATS = {
    "ollama": lambda: ChatOllama(model="llama3.1"),
    "bedrock": lambda: ChatBedrockConverse(model="anthropic.claude-3-5-haiku-20241022-v1:0"),
}


class Route(BaseModel):
    team: str


def pay(amount_due: int) -> str:
    """Pays."""
    return "ok"


def streamed(model, messages):
    first, *rest = model.stream(messages)
    return sum(rest, first)


@pytest.fixture(autouse=True)
def one_try(monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")


@pytest.mark.parametrize("ask", [lambda model, messages: model.invoke(messages), streamed])
@pytest.mark.parametrize("kind", CHATS)
def test_a_call_and_an_answer_are_read_with_their_tokens(serve, kind, ask):
    served = serve(kind, script=SCRIPT)
    model = CHATS[kind]().bind_tools([pay])
    asked = ask(model, "Pay")
    (call,) = asked.tool_calls
    answer = ask(model, ["Pay", asked, ToolMessage("ok", tool_call_id=call["id"])])
    assert (call["args"], answer.text) == (PAY["args"], SCRIPT[1]["say"])
    assert served.replies[-1].usage.output_tokens == answer.usage_metadata["output_tokens"]


@pytest.mark.parametrize("kind", CHATS)
def test_structured_output_is_improvised(serve, kind):
    serve(kind, improvise=0)
    assert CHATS[kind]().with_structured_output(Route).invoke("Who takes this?").team


@pytest.mark.parametrize(("kind", "words"), [("ollama", "429"), ("bedrock", "ThrottlingException")])
def test_errors_are_the_providers_own(serve, kind, words):
    serve(kind).fail_with = 429
    with pytest.raises(Exception, match=words):
        CHATS[kind]().invoke("Pay")


@pytest.mark.parametrize("kind", ["ollama", "bedrock"])
def test_an_error_in_a_stream_is_raised(serve, kind):
    serve(kind).corrupt = "stream_error"
    with pytest.raises(Exception, match="model"):
        streamed(CHATS[kind](), "Pay")


def test_vertex_is_reached_by_its_host_with_made_up_credentials(lab):
    body = """
        model = ChatGoogleGenerativeAI(model="gemini-2.5-flash", vertexai=True)
        return {"out": [model.invoke("Pay").text, "".join(c.text for c in model.stream("Pay"))]}
    """
    graph = one_node(lab, body, top="from langchain_google_genai import ChatGoogleGenerativeAI")
    judged = lab.one(graph + "services: {vertex: {script: [{say: Paid.}]}}")
    assert states(judged) == [{"out": ["Paid.", "Paid."]}], judged.trial.reasons


def test_bedrock_refuses_a_call_with_no_result(serve):
    serve("bedrock")
    history = ["Pay", AIMessage("", tool_calls=[PAY | {"id": "c"}]), "Well?"]
    with pytest.raises(Exception, match="Expected toolResult"):
        CHATS["bedrock"]().bind_tools([pay]).invoke(history)


def test_ollama_embeds(serve):
    serve("ollama")
    assert len(OllamaEmbeddings(model="nomic-embed-text").embed_query("A-17")) == 768


def test_a_tool_that_anthropic_runs_never_comes_to_the_client(serve):
    serve("anthropic", improvise=0)
    request = {"model": "m", "messages": [{"role": "user", "content": "News?"}]}
    request["tools"] = [{"type": "web_search_20250305", "name": "web_search"}]
    client = anthropic.Anthropic()
    reply = client.messages.create(**request, max_tokens=99)
    assert [block.type for block in reply.content] == ["text"]
    assert client.messages.count_tokens(**request).input_tokens == reply.usage.input_tokens


def test_geminis_search_gives_its_sources(serve):
    serve("gemini")
    client, config = genai.Client(), {"tools": [{"google_search": {}}]}
    reply = client.models.generate_content(model="m", contents="News?", config=config)
    grounding = reply.candidates[0].grounding_metadata
    assert grounding.grounding_supports[0].segment.text == reply.text
    assert grounding.grounding_chunks[0].web.uri


def test_tavily_crawls_the_pages_that_it_maps(serve):
    client = TavilyClient(api_base_url=serve("tavily").url)
    pages = client.crawl("https://docs.example")["results"]
    assert [page["url"] for page in pages] == client.map("https://docs.example")["results"]


def test_mistrals_any_forces_a_call(serve):
    serve("openai", script=[{"json": {"team": "billing"}}])
    tool = {"type": "function", "function": {"name": "Route"}}
    reply = OpenAI().chat.completions.create(
        model="m", messages=[{"role": "user", "content": "?"}], tools=[tool], tool_choice="any"
    )
    assert reply.choices[0].message.tool_calls[0].function.name == "Route"

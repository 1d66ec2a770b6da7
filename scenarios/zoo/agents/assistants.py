"""Agents that call a model and its tools."""

import httpx
from chains import chain
from clients import post_charge, search
from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, wrap_model_call
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import RetryPolicy, interrupt


def model():
    return ChatOpenAI(model="gpt-4o-mini", timeout=30)


@tool
def pay(amount: int) -> str:
    """Charges the customer's card."""
    return post_charge({"amount": amount})


@tool
def ask_manager(question: str) -> str:
    """Asks a person."""
    return interrupt(question)


@tool
def look_up(query: str) -> str:
    """Searches Wikipedia."""
    return search("wikipedia", query)


@tool("pay")
def pay_once(amount: int, runtime: ToolRuntime) -> str:
    """Charges the customer's card."""
    try:
        return post_charge({"amount": amount}, runtime.config["configurable"]["thread_id"])
    except httpx.HTTPStatusError as error:
        if "idempotency_error" not in error.response.text:
            raise
        return "This conversation has been paid for already."


TOOLS = [pay, ask_manager, look_up]
KEYED_TOOLS = [pay_once, ask_manager, look_up]


def one_tool_node():
    """All the calls of a reply share one task, so an interrupt in one runs them all again."""
    bound = model().bind_tools(TOOLS)
    builder = StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [bound.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode(TOOLS))
    builder.add_edge(START, "model")
    builder.add_conditional_edges("model", tools_condition)
    builder.add_edge("tools", "model")
    return builder


def plain():
    """create_agent gives each tool call a task of its own. It has none of the guards below."""
    return create_agent(model(), TOOLS)


@wrap_model_call
def ask_again(request, handler):
    """A call with broken arguments is in `invalid_tool_calls`, which the router does not read."""
    for _ in range(3):
        response = handler(request)
        if not response.result[-1].invalid_tool_calls:
            return response
    raise ValueError("the model keeps sending broken tool calls")


def asks_again():
    return create_agent(model(), KEYED_TOOLS, middleware=[repair_history, ask_again])


@wrap_model_call
def repair_history(request, handler):
    """Gives a result to each call whose tool raised, or was stopped, in an earlier turn."""
    answered = {m.tool_call_id for m in request.messages if isinstance(m, ToolMessage)}
    messages = []
    for message in request.messages:
        messages.append(message)
        for call in getattr(message, "tool_calls", ()):
            if call["id"] not in answered:
                messages.append(ToolMessage("The tool failed.", tool_call_id=call["id"]))
    return handler(request.override(messages=messages))


def repairs_history():
    return create_agent(model(), KEYED_TOOLS, middleware=[repair_history])


def limited():
    return create_agent(
        model(), KEYED_TOOLS, middleware=[repair_history, ModelCallLimitMiddleware(run_limit=10)]
    )


def chat(**options):
    client = model()  # The SDK makes three attempts of its own.

    def reply(state):
        return {"messages": [client.invoke(state["messages"])]}

    return chain(MessagesState, {"reply": reply}, **options)


def retries_in_two_layers():
    return chat(retry_policy=RetryPolicy())


def retries_in_one_layer():
    return chat()


def paying_agent(key_of):
    @tool
    def charge(order_id: str, runtime: ToolRuntime) -> str:
        """Charges the card for an order."""
        try:
            return post_charge({"amount": 4200}, key_of(order_id, runtime))
        except httpx.HTTPError as error:
            return f"The charge failed: {error}"

    return create_agent(model(), [charge], middleware=[repair_history])


def keyed_by_call():
    return paying_agent(lambda order_id, runtime: runtime.tool_call_id)


def keyed_by_order():
    return paying_agent(lambda order_id, runtime: order_id)

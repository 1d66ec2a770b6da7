"""LangChain's stock agent, with nothing added for the harness."""

import os

import httpx
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def pay(amount: int) -> str:
    """Charges the customer this many cents."""
    form = {"amount": amount, "currency": "usd"}
    return httpx.post(f"{os.environ['PAYMENTS_URL']}/v1/charges", data=form).json()["status"]


agent = create_agent(ChatOpenAI(model="gpt-4o"), [pay])
streaming_agent = create_agent(ChatOpenAI(model="gpt-4o", streaming=True), [pay])

"""The agent's tools. Whatever goes wrong with a call becomes a result that the model can read."""

import asyncio
import json
import os
from typing import Any

import httpx
from pydantic import BaseModel, Field, ValidationError

INVOICES_URL = os.environ.get("INVOICES_URL", "https://invoices.example.com")
PAYMENTS_URL = os.environ.get("PAYMENTS_URL", "https://api.stripe.com")


class ToolError(Exception):
    def __init__(self, source: str, message: str) -> None:
        super().__init__(message)
        self.source = source


class GetInvoice(BaseModel):
    """Look up an invoice."""

    invoice_id: str = Field(pattern=r"^[\w-]+$")

    def request(self) -> httpx.Request:
        return httpx.Request("GET", f"{INVOICES_URL}/invoices/{self.invoice_id}")


class PayInvoice(BaseModel):
    """Pay an invoice. The amount is in cents."""

    invoice_id: str = Field(pattern=r"^[\w-]+$")
    amount: int = Field(gt=0)

    def request(self) -> httpx.Request:
        headers = {
            "Authorization": f"Bearer {os.environ.get('STRIPE_API_KEY', 'unset')}",
            # Not the tool call's id: a model that is asked again makes a new one.
            "Idempotency-Key": f"pay-{self.invoice_id}",
        }
        form = {"amount": self.amount, "currency": "usd", "source": "tok_visa"}
        return httpx.Request("POST", f"{PAYMENTS_URL}/v1/charges", headers=headers, data=form)


TOOLS = {"get_invoice": GetInvoice, "pay_invoice": PayInvoice}
SERVICES = {GetInvoice: "invoices", PayInvoice: "payments"}
SCHEMAS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": tool.__doc__,
            "parameters": tool.model_json_schema(),
        },
    }
    for name, tool in TOOLS.items()
]


def parse(call: dict[str, Any]) -> GetInvoice | PayInvoice:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    if name not in TOOLS:
        raise ToolError("model", f"there is no tool {name}. Use one of: {', '.join(TOOLS)}")
    try:
        return TOOLS[name].model_validate_json(arguments)
    except ValidationError as error:
        problems = "; ".join(" ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors())
        raise ToolError("model", f"bad arguments for {name}: {problems}") from None


async def run(call: dict[str, Any], timeout_s: float) -> str:
    tool = parse(call)
    name, service = call["function"]["name"], SERVICES[type(tool)]
    try:
        # One deadline for the whole call. httpx's own starts again with each byte that arrives.
        async with asyncio.timeout(timeout_s), httpx.AsyncClient(timeout=None) as client:
            response = await client.send(tool.request())
        return json.dumps(response.raise_for_status().json())
    except TimeoutError:
        raise ToolError(service, f"{name} timed out after {timeout_s:g} s") from None
    except (httpx.HTTPError, ValueError) as error:
        raise ToolError(service, f"{name} failed: {error!r}") from None

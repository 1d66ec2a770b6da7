"""A ReAct agent that looks up invoices and pays them, and a gateway that serves it over HTTP.

It needs the `examples` extra: LiteLLM, tenacity, FastAPI and uvicorn.
"""

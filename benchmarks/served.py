"""The chain of twelve nodes behind FastAPI, with the checkpointer that a graph alone is given."""

from contextlib import asynccontextmanager

from chain import twelve
from fastapi import FastAPI
from langgraph.checkpoint.sqlite import SqliteSaver

CONFIG = {"configurable": {"thread_id": "order"}}


@asynccontextmanager
async def lifespan(app):
    with SqliteSaver.from_conn_string("threads.db") as saver:
        saver.conn.execute("PRAGMA synchronous=OFF")
        app.state.graph = twelve().compile(saver)
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/orders")
def order():
    has_begun = app.state.graph.get_state(CONFIG).created_at
    return app.state.graph.invoke(None if has_begun else {}, CONFIG, durability="sync")

"""The SDK's server: over stdio, or on a listening socket with SSE at /sse and JSON at /json."""

import contextlib
import socket
import sys

import anyio
from mcp.server.fastmcp import Context, FastMCP
from mcp.server.streamable_http import EventMessage, EventStore
from mcp.types import ToolAnnotations
from pydantic import BaseModel


class Consent(BaseModel):
    agreed: bool


class Events(EventStore):
    """With it, a client can ask for the rest of a stream."""

    def __init__(self):
        self.events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        stream = self.events[int(last_event_id) - 1][0]
        for number, (each, message) in enumerate(self.events, 1):
            if number > int(last_event_id) and each == stream and message:
                await send_callback(EventMessage(message, str(number)))
        return stream


def desk(**settings):
    server = FastMCP("desk", log_level="CRITICAL", streamable_http_path="/mcp", **settings)

    @server.tool(annotations=ToolAnnotations(readOnlyHint=True))
    def stock(item: str) -> str:
        return "done"

    @server.tool(annotations=ToolAnnotations(idempotentHint=True))
    def close_ticket(subject: str) -> str:
        return "done"

    @server.tool()
    async def open_ticket(subject: str, context: Context, key: str = "") -> str:
        await context.report_progress(1, 2)
        if subject == "ask":
            return str((await context.elicit("Are you sure?", Consent)).data.agreed)
        if subject == "slow":
            await context.close_sse_stream()
            await anyio.sleep(0.2)
        if subject == "refused":
            await anyio.sleep(0.2)  # Long after the head of a streamed reply.
            raise ValueError("no such queue")
        return "done"

    return server


def serve(fd):
    import uvicorn
    from starlette.applications import Starlette
    from starlette.routing import Mount

    servers = {"/sse": desk(), "/json": desk(json_response=True)}
    servers["/resumable"] = desk(event_store=Events())
    routes = [Mount(path, server.streamable_http_app()) for path, server in servers.items()]

    @contextlib.asynccontextmanager
    async def lifespan(_):
        async with contextlib.AsyncExitStack() as stack:
            for server in servers.values():
                await stack.enter_async_context(server.session_manager.run())
            yield

    config = uvicorn.Config(Starlette(routes=routes, lifespan=lifespan), log_level="critical")
    uvicorn.Server(config).run([socket.socket(fileno=fd)])


serve(int(sys.argv[1])) if sys.argv[1:] else desk().run()

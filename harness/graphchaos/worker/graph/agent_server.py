"""What LangGraph's Agent Server does for a graph that langgraph.json names."""

from __future__ import annotations

import dataclasses
import inspect
from typing import Any

from graphchaos.formats.protocol import Job
from graphchaos.worker.startup.importing import import_reference


@dataclasses.dataclass
class ServerRuntime:
    """Stands in for the SDK's, which only the server can make."""

    store: Any
    context: Any
    access_context: str = "threads.create_run"
    user: Any = None

    @property
    def execution_runtime(self) -> ServerRuntime:
        return self

    def ensure_user(self) -> Any:
        raise PermissionError("No authenticated user is available.")


def takes_runtime(parameter: inspect.Parameter) -> bool:
    is_plain = parameter.annotation is parameter.empty
    return parameter.name == "runtime" if is_plain else "Runtime" in str(parameter.annotation)


def share_context(job: Job, graph: Any = None) -> None:
    """The server copies `context` to `configurable`, and the reverse once it knows the schema."""
    context = job.context if isinstance(job.context, dict) else {}
    configurable = job.config["configurable"] = context | job.config["configurable"]
    schema = getattr(graph, "context_schema", None)
    if isinstance(schema, type) and (job.context is None or context):
        fields = {name for kind in schema.__mro__ for name in inspect.get_annotations(kind)}
        job.context = {key: configurable[key] for key in fields & configurable.keys()} | context


def store_index(job: Job) -> Any:
    """With the function that its `embed` names. A model's name is for LangGraph to resolve."""
    index = job.server and job.server.index
    if index and ".py:" in str(index.get("embed")):
        return index | {"embed": getattr(*import_reference(index["embed"]))}
    return index

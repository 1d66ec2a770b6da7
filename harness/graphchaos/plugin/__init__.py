"""What a plug-in is made of. docs/plugins.md describes these names, which are all public."""

from graphchaos.formats.values import Duration, Invalid
from graphchaos.plugin.checks import (
    Check,
    Evidence,
    NoEvidence,
    Unanswered,
    Unproven,
    check,
    for_each,
)
from graphchaos.plugin.faults import (
    Exchange,
    Fault,
    HeldAgent,
    Link,
    LinkFault,
    ProcessFault,
    RequestFault,
)
from graphchaos.plugin.probes import Probe, Worker
from graphchaos.plugin.services import HttpService, ScenarioView, Service
from graphchaos.plugin.stores import Snapshot, Store
from graphchaos.plugin.strategies import Addition, Arrival, CrashState, Strategy, Survey, strategy
from graphchaos_fakes.base import Effect, Fake, Reply, Request
from graphchaos_fakes.replies import json_reply

__all__ = [
    "Addition",
    "Arrival",
    "Check",
    "CrashState",
    "Duration",
    "Effect",
    "Evidence",
    "Exchange",
    "Fake",
    "Fault",
    "HeldAgent",
    "HttpService",
    "Invalid",
    "Link",
    "LinkFault",
    "NoEvidence",
    "Probe",
    "ProcessFault",
    "Reply",
    "Request",
    "RequestFault",
    "ScenarioView",
    "Service",
    "Snapshot",
    "Store",
    "Strategy",
    "Survey",
    "Unanswered",
    "Unproven",
    "Worker",
    "check",
    "for_each",
    "json_reply",
    "strategy",
]

"""One event of a history, as a row of its timeline."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from graphchaos_reports.folder import Record
from graphchaos_reports.words import clip, clip_middle, ordinal, seconds, short_path

# Lanes. These cannot be mistaken for a service, whose name has no brackets.
PROCESSES, NODES, CHECKPOINTS = "(processes)", "(nodes)", "(checkpoints)"
_MOST_TEXT_CHARS = 300
_MOST_DETAIL_CHARS = 8000
_TURNS = {
    "input": "turn {turn} begins",
    "answer": "process {process} answers the stored interrupt",
    "resume": "process {process} resumes the thread",
    "scratch": "process {process} finds no checkpoint, and starts turn {turn} from scratch",
    "unanswered": "process {process} resumes the thread with no answer",
    "rewind": "turn {turn} runs again from an earlier checkpoint",
    "again": "{call} is sent again",
    "redelivery": "{call} is delivered a second time",
}
_RUNS = {"input": "with an input", "resume": "to resume it", "answer": "with an answer"}


@dataclass
class Row:
    lane: str
    text: str
    kind: str = "plain"  # Or quiet, effect, duplicate, fault, kill or error: each has its own mark.
    detail: str = ""  # Opens in place.
    t: float = 0.0
    event: int = 0
    proof: bool = False  # A finding cites it.
    busy: list[int] = field(default_factory=list)  # Lanes with something under way.

    def __post_init__(self) -> None:
        self.text = clip(self.text, _MOST_TEXT_CHARS)
        self.detail = clip_middle(self.detail, _MOST_DETAIL_CHARS)


def narrate(event: Record, requests: dict[int, Record]) -> Row:
    row = _of_process(event) or _of_graph(event) or _of_service(event, requests) or _of_fault(event)
    return row or _of_any_other(event)


def _of_any_other(event: Record) -> Row:
    """An event that a plug-in or a later version has added."""
    own = {k: v for k, v in event.items() if k not in ("type", "t", "process", "turn")}
    service, node = (own.get(key) for key in ("service", "node"))
    lane = _lane(service) if isinstance(service, str) else NODES if node else PROCESSES
    detail = json.dumps(own, ensure_ascii=False) if own else ""
    return Row(lane, event["type"].replace("_", " "), "quiet", detail)


def _of_process(event: Record) -> Row | None:
    process, turn = f"process {event.get('process')}", f"turn {event.get('turn')}"
    match event["type"]:
        case "process_started":
            return Row(PROCESSES, f"{process} starts", "quiet")
        case "process_ready":
            saver = f", with {event['saver']}" if event["saver"] else ""
            return Row(PROCESSES, f"{process} has loaded the agent{saver}", "quiet")
        case "process_ended":
            crashed, output = event["cause"] == "crashed", event["output"]
            how = f"crashes with code {event['code']}" if crashed else f"is {event['cause']}"
            text = f"{process} {how}" + (" (its output)" if output else "")
            return Row(PROCESSES, text, "error" if crashed else "plain", output)
        case "turn_started" if event["how"] == "input" and event.get("call"):
            return Row(PROCESSES, f"{turn} begins: {event['call']}")
        case "turn_started":
            text = _TURNS.get(event["how"], "turn {turn} goes on: {how}")
            return Row(PROCESSES, text.format_map(event))
        case "turn_ended" if event["error"]:
            detail = event["traceback"] or event["error"]
            return Row(PROCESSES, f"{turn} fails: {event['error']}", "error", detail)
        case "turn_ended":
            state = json.dumps(event["state"], ensure_ascii=False)
            how = f"is answered with {event['status']}" if event.get("status") else "returns"
            return Row(PROCESSES, f"{turn} {how}", detail=clip(state, 2000))
        case "turn_cancelled":
            return Row(PROCESSES, "the caller cancels the run")
        case "turn_abandoned":
            which = "the same input again" if event["sent_again"] else "the next input"
            return Row(PROCESSES, f"the caller leaves {turn} unfinished, and sends {which}")
        case "trial_ended" if event["timed_out"]:
            return Row(PROCESSES, "the trial's time is up", "error")
        case "doubt":
            return Row(PROCESSES, f"inconclusive: {event['message']}", "error")
    return None


def _of_graph(event: Record) -> Row | None:
    match event["type"]:
        case "graph_run":
            saver = event["saver"] and f"{event['saver']}, durability={event['durability']}"
            source = f"from {short_path(event['source'])}" if event["source"] else ""
            text = f"the graph is run {_RUNS[event['how']]} ({saver or 'no checkpointer'})"
            return Row(NODES, text, detail=source)
        case "graph_waits":
            return Row(NODES, "the graph stops, and waits for a later input")
        case "graph_raised":
            return Row(NODES, f"the graph raises {event['error']}", "error", event["traceback"])
        case "node_started":
            return Row(NODES, f"{event['node']} starts")
        case "node_ended" if event["status"] == "error":
            return Row(NODES, f"{event['node']} raises {event['error']}", "error")
        case "node_ended":
            how = "ends" if event["status"] == "ok" else f"is {event['status']}"
            return Row(NODES, f"{event['node']} {how}")
        case "branched":
            return Row(NODES, f"{', '.join(event['branches'])} run in parallel", "quiet")
        case "store_call":
            asked = event["arguments"]
            call = f"store {event['operation']} {asked['namespace']}/{asked['key']}"
            value = "" if asked["value"] is None else json.dumps(asked["value"], ensure_ascii=False)
            return Row(
                NODES, f"{event['branch'] or 'the agent'} → {call}", detail=clip(value, 2000)
            )
        case "cache_hit":
            return Row(NODES, f"{event['node']} is served from the node cache")
        case "outlet":
            return Row(NODES, f"{event['subject']} is {event['how']}")
        case "tool":
            return Row(NODES, f"{event['node'] or 'the agent'} calls the tool {event['tool']}")
        case "logged" if event["entries"]:
            entries = json.dumps(event["entries"], ensure_ascii=False)
            text = f"{event['node']} adds to the error log: {entries}"
            return Row(NODES, text, detail=entries if len(text) > _MOST_TEXT_CHARS else "")
        case "interrupted":
            return Row(NODES, f"{event['node']} asks for an answer")
        case "answered":
            return _answer(event, f"the caller gives {event['node']}")
        case "answer_read":
            return _answer(event, f"in {event['node']}, interrupt() returns")
        case "write" if event["error"]:
            return Row(CHECKPOINTS, f"{event['name']} fails: {event['error']}", "error")
        case "write":
            return Row(CHECKPOINTS, event["name"], "quiet")
        case "point":
            return Row(NODES, f"{event['name']} is reached", "quiet")
    return None


def _answer(event: Record, action: str) -> Row:
    """A history has only an answer's place in the scenario, which must not read as its value."""
    which = "an answer that is not in the scenario"
    if event["answer"] is not None:
        which = f"the scenario's {ordinal(event['answer'] + 1)} answer"
    detail = (
        f"The question: {json.dumps(event['question'], ensure_ascii=False)}\n\n"
        "The answer's value is not saved, since it may be a secret. The scenario's answers are "
        "counted through answer_script, and then answers."
    )
    return Row(NODES, f"{action} {which}", detail=detail)


def _of_service(event: Record, requests: dict[int, Record]) -> Row | None:
    match event["type"]:
        case "request":
            what = f"{event['service']} {event['method']} {event['path']}".strip()
            text = f"{event['node'] or 'the agent'} → {what}"
            return Row(event["service"], text, detail=_request_text(event))
        case "response":
            return _response(event, requests[event["request"]]["service"])
        case "hangup":
            service = requests[event["request"]]["service"]
            return Row(service, f"the client gives up on {service}, with no reply", "error")
        case "effect":
            stated = ", ".join(
                f"{key}={json.dumps(value, ensure_ascii=False)}"
                for key, value in event["identity"].items()
                if value is not None
            )
            text = f"{event['service']} applies {event['operation']} ({clip(stated, 160)})"
            return Row(event["service"], text, "effect")
        case "tokens":
            text = f"{event['model']}: {event['input']:,} tokens in, {event['output']:,} out"
            return Row(event["service"], text, "quiet")
        case "breaker":
            return Row(event["service"], f"the {event['service']} breaker is {event['state']}")
    return None


def _of_fault(event: Record) -> Row | None:
    match event["type"]:
        case "fault":
            return Row(_lane(event["service"]), f"fault: {event['label']}", "fault")
        case "window":
            text = f"the {event['service']} fault is turned {'on' if event['open'] else 'off'}"
            return Row(_lane(event["service"]), text, "quiet")
        case "signal":
            when = f"at {event['point']}" if event["point"] else "after the grace period"
            return Row(PROCESSES, f"SIG{event['name']} {when}", "kill")
    return None


def _lane(service: str | None) -> str:
    return CHECKPOINTS if service == "checkpointer" else service or PROCESSES


def _request_text(request: Record) -> str:
    query = f"?{request['query']}" if request["query"] else ""
    lines = [f"{request['method']} {request['path']}{query}".strip()]
    lines += [f"{name}: {value}" for name, value in request["headers"].items()]
    source = f"sent from {short_path(request['source'])}" if request["source"] else ""
    return "\n\n".join(filter(None, ["\n".join(lines), request["body"], source]))


def _response(response: Record, service: str) -> Row:
    if response["status"] is None:
        return Row(service, f"{service} resets the connection", "error")
    notes = [f"{service} replies {response['status']}"]
    if response["retry_after_s"] is not None:
        notes.append(f"Retry-After {seconds(response['retry_after_s'])}")
    notes += [f"corrupted: {response['spoiled']}"] if response["spoiled"] else []
    notes += ["repeating its reply to that idempotency key"] if response["replayed"] else []
    failed = response["status"] >= 400 or response["spoiled"]
    return Row(service, ", ".join(notes), "error" if failed else "plain", response["body"])

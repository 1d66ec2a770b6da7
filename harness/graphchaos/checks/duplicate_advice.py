"""Why an effect was applied twice, and the usual fix."""

from __future__ import annotations

from dataclasses import replace

from graphchaos.checks.repetition import repetition
from graphchaos.evidence import Evidence
from graphchaos.history.events import Request
from graphchaos.plugin.faults import Repetition
from graphchaos.plugin.services import KEY_ADVICE

_STEADY_KEY = (
    "Make the idempotency key from the work's own id, such as the order id: one made inside the "
    "node, or by an SDK, is new each time."
)


def advice(evidence: Evidence, first: Request, again: Request) -> Repetition:
    why = repetition(evidence, first, again)
    service = evidence.services[first.service]
    causes, fixes = [why.cause], [why.fix]
    sent_keys = all(each.key and not each.key_implied for each in (first, again))
    offered = first.offered_key, again.offered_key
    if (sent_keys and first.key != again.key) or (all(offered) and offered[0] != offered[1]):
        causes.append("it had a different idempotency key each time")
        fixes.append(_STEADY_KEY)
    elif sent_keys and again.t - first.t >= service.key_lifetime_s:
        causes.append(
            f"its idempotency key had expired, after {service.key_lifetime_s / 3600:g} hours"
        )
        fixes.append(
            "After so long a wait, look up whether it was applied before sending it again."
        )
    elif not why.settles_it:
        if service.advice.startswith(KEY_ADVICE) and not any(offered) and not first.key:
            causes.append("the call has no idempotency key")
        fixes.append(service.advice)
    if not evidence.faults and not why.settles_it:
        fixes.append("If both are meant, say so in expect.effects.")
    return replace(why, cause="; ".join(filter(None, causes)), fix=" ".join(filter(None, fixes)))

"""Works out which requests lead an app to its graphs, and what each needs before it."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from graphchaos.formats.paths import leaves
from graphchaos.formats.protocol import marked
from graphchaos.formats.values import PLACEHOLDER
from graphchaos.history import events
from graphchaos.onboarding.world.observation import DENIED, Observation
from graphchaos.onboarding.world.operations import FIRST_NUMBER, Operation, read_operation

Chain = tuple[Operation, ...]  # The requests of one scenario, in order.
_MOST_OPERATIONS = 60
# For the first run, which lists the routes.
_ANY_REQUEST: dict[str, Any] = {"method": "OPTIONS", "path": "/"}


@dataclass
class Requests:
    likely: frozenset[str]
    stated_headers: frozenset[str]  # By the user, in lower case.
    operations: list[Operation] = field(default_factory=list)

    def take_operations(self, seen: Observation) -> None:
        for method, path, endpoint, stated, security in seen.notes["operation"]:
            known = {each.name for each in self.operations}
            if f"{method} {path}" not in known and method in ("GET", "POST", "PUT", "PATCH"):
                number, is_likely = FIRST_NUMBER + len(self.operations), endpoint in self.likely
                made = read_operation(number, method, path, stated, security, is_likely=is_likely)
                self.operations.append(made)

    def learn(self, seen: Observation) -> None:
        history = seen.history
        for end in history.of(events.TurnEnded):
            for made in seen.operations[end.turn - 1 : end.turn]:
                made.error = end.error
                made.needs_a_login |= end.status in DENIED and not made.takes_a_password
                if not end.error:
                    paths = leaves(seen.reply(end))
                    # Each event of a stream is looked into, so its place does not matter.
                    own = (p.partition(".")[2] if end.streamed else p for p in paths if paths[p])
                    made.reply = list(dict.fromkeys([*(made.reply or ()), *own]))
                elif made.reply is None:
                    made.try_another_login_name()
        for run in history.of(events.GraphRun):
            for made in seen.operations[run.turn - 1 : run.turn] if run.turn else ():
                made.runs.add(run.how)
        for effect in history.of(events.Effect):
            for made in seen.operations[effect.turn - 1 : effect.turn] if effect.turn else ():
                made.has_effects = True

    def leave_out_a_blocker(self, seen: Observation) -> Operation | None:
        """Returns the request that kept the later ones from being sent, if one did."""
        last = max((start.turn for start in seen.history.of(events.TurnStarted)), default=0)
        if not 0 < last < len(seen.operations):
            return None
        seen.operations[last - 1].blocks = True
        return seen.operations[last - 1]

    def every_operation(self) -> Chain:
        """One run of them all shows what each does. Those that give ids come first."""

        def may_matter(each: Operation) -> bool:
            lists_ids = any(o.path.startswith(f"{each.path}/{{") for o in changing)
            return not each.blocks and (each.method != "GET" or each.is_likely or lists_ids)

        def rank(each: Operation) -> tuple[object, ...]:
            needs_ids = bool(each.ids & each.body.parts.keys())
            takes_ids = each.path.count("{"), needs_ids, bool(each.ids)
            return each not in login, takes_ids, each.method != "POST", not each.is_likely

        changing = [each for each in self.operations if each.method != "GET"]
        login = self._login(tried=False)
        rest = (each for each in self.operations if each not in login and may_matter(each))
        return (*login, *sorted(rest, key=rank))[:_MOST_OPERATIONS]

    def _login(self, *, tried: bool) -> Chain:
        """Signing up takes the most fields. Then come logging in, and whatever gives a token."""
        found = [e for e in self.operations if e.takes_a_password or e.token]
        found = [
            e for e in found if not e.blocks and not e.runs and (e.reply is not None or not tried)
        ]

        def rank(each: Operation) -> tuple[object, ...]:
            logs_in = each.is_a_form or any(
                word in each.path for word in ("login", "token", "sign")
            )
            is_first = any(word in each.path for word in ("up", "register"))
            return each.needs_a_login, not each.takes_a_password, logs_in and not is_first

        return tuple(sorted(found, key=rank))

    def first_chains(self) -> list[Chain]:
        """Each operation that starts a graph, after all that it may take, and after the least."""
        starters = [each for each in self.operations if "input" in each.runs]
        likely = [each for each in self.every_operation() if each.is_likely]
        ways = itertools.product(starters or likely, (True, False))
        return list(dict.fromkeys(self._leading_to(*each) for each in ways))

    def _leading_to(self, last: Operation, with_optional_ids: bool) -> Chain:
        every = self.every_operation()
        chain = [last]
        for taker in chain:
            before = every[: every.index(taker)] if taker in every else every
            # One that runs a graph is not needed for an id that we can make up.
            givers = [e for e in before if not e.runs or taker.reply is None or "{" in taker.path]
            needed = taker.ids & {*taker.parameters.parts, *taker.body.parts}
            for name in sorted(taker.ids if with_optional_ids else needed):
                able = (each for each in givers if each.path_for(name, taker))
                # An optional id is worth sending only if it names something that was made.
                makers = (each for each in able if each.has_effects and not each.runs)
                giver = next(able if name in needed else makers, None)
                chain += [giver] if giver and giver not in chain else []
        login = self._login(tried=True) if any(each.needs_a_login for each in chain) else ()
        return (*login, *(each for each in reversed(chain) if each not in login))

    def followers(self, chain: Chain, *, is_waiting: bool) -> Iterator[Chain]:
        """The chain with one more request, such as the decision that its graph waits for."""
        first = chain[-1]
        for each in self.every_operation():
            takes_its_id = any(first.path_for(n, each) or n in first.ids for n in each.ids)
            if each is first or "input" in each.runs:
                follows = is_waiting and (each is first or takes_its_id)
            elif each.is_likely or each.runs:
                follows = is_waiting or takes_its_id
            else:
                follows = takes_its_id and each.method != "GET" and (is_waiting or each.has_effects)
            if follows and (each is first or each not in chain):
                needs_login = each.needs_a_login and not first.needs_a_login
                yield (*(self._login(tried=True) if needs_login else ()), *chain, each)

    def inputs(
        self, chain: Chain, value: Callable[[str | int], Any], *, following: bool
    ) -> list[dict[str, Any]]:
        """With `following`, each body is marked, so that a run shows how it is used."""
        made = []
        for index, each in enumerate(chain):
            request = self._request(each, chain[:index], value)
            if following and "json" in request:
                text = marked(json.dumps(request.pop("json")), each.number)
                request["headers"] = request.get("headers", {}) | {
                    "content-type": "application/json"
                }
                request["body"] = text
            is_setup = index < len(chain) - 1 and not each.runs and not following
            made.append(request | ({"setup": True} if is_setup else {}))
        return made or [_ANY_REQUEST]

    def _request(
        self, made: Operation, earlier: Sequence[Operation], value: Callable[[str | int], Any]
    ) -> dict[str, Any]:
        body, given = value(made.number), value(made.parameters_root)
        sent: dict[str, Any] = {"path": {}, "query": {}, "header": {}, "body": body}
        for name, each in given.items():
            sent[made.places[name]][name] = (
                quote(str(each), "") if made.places[name] == "path" else each
            )
        for name in sorted(made.ids):
            paths = (giver.path_for(name, made) for giver in reversed(earlier))
            if path := next(filter(None, paths), None):
                sent[made.places.get(name, "body")][name] = f"${{reply.{path}}}"
        if made.needs_a_login:
            token = next(filter(None, (each.token for each in reversed(earlier))), None)
            sent["header"] = {
                n: v for n, v in sent["header"].items() if n.lower() != "authorization"
            }
            sent["header"]["Authorization"] = (
                f"Bearer {f'${{reply.{token}}}' if token else PLACEHOLDER}"
            )
        path = made.path
        for name, each in sent["path"].items():
            path = path.replace(f"{{{name}}}", each)
        headers = {n: v for n, v in sent["header"].items() if n.lower() not in self.stated_headers}
        request = {"method": made.method, "path": path, "query": sent["query"], "headers": headers}
        request = {key: each for key, each in request.items() if each}
        return request | (
            {"form" if made.is_a_form else "json": body} if made.method != "GET" else {}
        )

    def unreached(self) -> Iterator[str]:
        for each in self.operations:
            if each.is_likely and each.reply is None and not each.runs:
                yield f"no run got through {each.name}, which seems to run a graph: {each.error}"

"""Numbers that rightly differ from the baseline's: those from a sequence, and a count of tries."""

from __future__ import annotations

import re
from typing import Any

from graphchaos.judging.applied import Applied, route
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.ledger import Ledger, Shortfall

_NUMBER = re.compile(r"(?<![\d.])(\d+)(?!\d|\.\d)")

Trades = set[tuple[str, str]]  # A number of the baseline's, and the one that stands for it here.


def serial_trades(ledger: Ledger) -> Trades:
    """A rollback uses a number up, so the same row may have a later one."""
    rows = [(place.usual, applied) for applied, place in ledger.places.items()]
    rows += [(each.missing.usual, each.instead) for each in ledger.shortfalls if each.instead]
    pairs = (zip(was.effect.serials, now.effect.serials, strict=False) for was, now in rows)
    return {(str(was), str(now)) for each in pairs for was, now in each if was != now}


def is_renumbered(was: Any, now: Any, trades: Trades) -> bool:
    ones, others = _NUMBER.split(str(was)), _NUMBER.split(str(now))
    pairs = zip(ones, others, strict=False)
    return len(ones) == len(others) and all(a == b or (a, b) in trades for a, b in pairs)


def differs_only_in_numbering(view: HistoryView, shortfall: Shortfall, trades: Trades) -> bool:
    if (instead := shortfall.instead) is None:
        return False
    was, now = shortfall.missing.usual.identity.leaves, instead.identity.leaves
    paths = list(shortfall.missing.template.differences(instead.identity))
    tries = _earlier_tries(view, instead) if paths else 0
    return bool(paths) and all(
        path in was.keys() & now.keys()
        and (is_renumbered(was[path], now[path], trades) or _counts(was[path], now[path], tries))
        for path in paths
    )


def _earlier_tries(view: HistoryView, applied: Applied) -> int:
    """A retry with the same key is the same operation."""
    request = applied.request
    key = request.key or request.offered_key
    earlier = (each for each in view.requests.values() if each.t < request.t)
    alike = (
        each for each in earlier if (each.service, route(each)) == (request.service, route(request))
    )
    return sum(bool(key) and key in (each.key, each.offered_key) for each in alike)


def _counts(was: Any, now: Any, tries: int) -> bool:
    """It starts from 0 or 1 and has grown with the tries, or it is a flag that a retry sets."""
    if not tries or ((was, now) == (False, True) and isinstance(now, bool)):
        return bool(tries)
    return str(was) in ("0", "1") and str(now).isdecimal() and 0 < int(now) - int(was) <= tries

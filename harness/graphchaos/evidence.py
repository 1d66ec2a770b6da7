"""What a check is handed, and the ways to read it. Our own checks use nothing else of the judge.

docs/plugins.md describes these names, which are all public.
"""

from graphchaos.judging import own_words, questions
from graphchaos.judging.answers import subject_of
from graphchaos.judging.applied import Applied
from graphchaos.judging.attempts import Attempt
from graphchaos.judging.duplicates import duplicates, is_asked_anew
from graphchaos.judging.evidence import Evidence
from graphchaos.judging.failures import Failure, is_usual
from graphchaos.judging.history_view import HistoryView
from graphchaos.judging.ledger import Shortfall, Unclear
from graphchaos.judging.observed import ObservedTrial
from graphchaos.judging.recovery import recovery
from graphchaos.judging.reordering import StateChange, twin_in_baseline
from graphchaos.judging.same_replies import has_the_usual_replies
from graphchaos.judging.shapes import equal
from graphchaos.judging.store_items import ItemDifference, differences, overwrite_of
from graphchaos.judging.trips import as_known_at, trip_counts, trips_in
from graphchaos.judging.variation import Ids, Sample, TextTemplate, sample

__all__ = [
    "Applied",
    "Attempt",
    "Evidence",
    "Failure",
    "HistoryView",
    "Ids",
    "ItemDifference",
    "ObservedTrial",
    "Sample",
    "Shortfall",
    "StateChange",
    "TextTemplate",
    "Unclear",
    "as_known_at",
    "differences",
    "duplicates",
    "equal",
    "has_the_usual_replies",
    "is_asked_anew",
    "is_usual",
    "overwrite_of",
    "own_words",
    "questions",
    "recovery",
    "sample",
    "subject_of",
    "trip_counts",
    "trips_in",
    "twin_in_baseline",
]

"""Histories that each check must pass, must fail, and must call inconclusive."""

from dataclasses import dataclass, field
from pathlib import Path

from graphchaos.history import events
from graphchaos.history.cuts import cut
from judging.tape import Tape, judged

PASS, FAIL, UNPROVEN = "pass", "fail", "inconclusive"
EXAMPLES = []


@dataclass
class Example:
    check: str
    verdict: str
    title: str
    tape: Tape
    setting: object = True
    says: str = ""  # In the finding's message, or in the reason.
    keys: dict = field(default_factory=dict)

    def judge(self):
        return judged(self.check, self.setting, self.tape, **self.keys)


def examples_of(check, setting=True, **shared):
    def add(verdict, title, tape, says="", setting=setting, **keys):
        EXAMPLES.append(Example(check, verdict, title, tape, setting, says, shared | keys))

    return add


def killed():
    return Tape().kill()


def said(text, role="ai"):
    return {"type": role, "content": text}


ONE_CHARGE = Tape().node("charge").charge().ends().returns()
TWO_CHARGES = Tape().charge(what="a").charge(what="b").returns()
LOG = {"errors": "errors"}

it = examples_of("completes")
it(PASS, "returns", Tape().returns())
it(PASS, "raises, then resumes", Tape().raises().restart().returns())
it(PASS, "only an earlier turn raises", Tape().raises().next_turn().returns())
it(FAIL, "raises", Tape().node("a").raises(), "a raised ValueError")
it(FAIL, "the last turn raises", Tape().returns().next_turn().raises(), "ValueError")
it(FAIL, "raises after a rewind", Tape().returns().rewind().raises(), "ValueError")
it(FAIL, "a request hangs", Tape().send().times_out(), "wikipedia GET / was never answered")
it(FAIL, "a node spins", Tape().get().node("a").times_out(), "a was running")
it(FAIL, "a killed request is not the hang", Tape().send().kill().times_out(), "had not ended")
it(UNPROVEN, "no ending", Tape().node("a"), "neither returned nor raised")
it(UNPROVEN, "a rewind with no ending", Tape().returns().rewind(), "neither returned nor raised")

it = examples_of("no_duplicate_effects", usual=ONE_CHARGE)
it(PASS, "once", killed().charge().returns())
it(PASS, "an idempotent replay", Tape().applied().kill().send("payments").reply(replayed=True))
EACH_TURN = Tape().charge().returns().next_turn().charge().returns()
it(PASS, "once a turn", killed().charge().returns().next_turn().charge(), usual=EACH_TURN)
it(FAIL, "again in the next turn", killed().charge().returns().next_turn().charge(), "twice")
it(PASS, "as often as the baseline", killed().charge().charge().returns(), usual=TWO_CHARGES)
NOTE = Tape().stores("put", "a", "note")
AGAIN = Tape().stores("put", "b", "note").kill().stores("put", "a", "note").returns()
it(FAIL, "an item under a new key", AGAIN, "twice", usual=NOTE.returns())
it(PASS, "another identity", killed().charge().charge(amount=7).returns())
it(PASS, "two unlike requests, no faults", TWO_CHARGES, usual=None)
it(
    PASS,
    "a rewind that changes the amount",
    Tape().node("charge").charge().returns().rewind(amount=7).node("charge").charge(amount=7),
)
it(
    PASS,
    "an apology before the retry",
    Tape().node("a").refused(503, "mail").mail(to="sorry").ends("error").node("a").mail(),
    usual=Tape().node("a").mail().ends().returns(),
)
it(FAIL, "twice", Tape().applied().kill().charge().returns(), "charge (amount=42) twice")
it(FAIL, "twice, then raises", Tape().applied().kill().charge().raises(), "twice")
it(FAIL, "above the baseline", killed().charge().charge().charge(), "3 times", usual=TWO_CHARGES)
it(FAIL, "a new identity twice", killed().mail(to="a").mail(to="a").returns(), "twice")
it(FAIL, "the same request, no faults", Tape().charge().charge().returns(), "twice", usual=None)
it(
    FAIL,
    "a task run again with a new nonce, no faults",
    Tape().node("a").charge(what="1").ends("interrupted").node("a").charge(what="2").returns(),
    "twice",
    usual=None,
)
it(
    FAIL,
    "replayed with another amount",
    Tape().node("charge").applied().kill().node("charge").charge(amount=43).returns(),
    "twice",
)
it(
    FAIL,
    "retried with another amount",
    Tape().node("charge").charge().refused().ends("error").node("charge").charge(amount=43),
    "twice",
)
it(UNPROVEN, "no effects at all", killed().returns(), "no side effect", usual=None)

it = examples_of("no_lost_effects", usual=ONE_CHARGE, observe=LOG)
COUNTS = {"payments": {"failures": 0}}
it(PASS, "applied", killed().charge().returns())
it(PASS, "logged", killed().returns(errors=[{"source": "payments"}]))
it(PASS, "logged in prose", killed().returns(errors=["Oops:\nPayments is down"]))
it(PASS, "changed, which is another check", killed().charge(amount=7).returns())
it(FAIL, "missing", killed().returns(), "returned without charge (amount=42)")
it(FAIL, "one of two missing", killed().charge().returns(), "without", usual=TWO_CHARGES)
it(PASS, "in a later turn", killed().returns().next_turn().charge().returns())
it(FAIL, "the log names another service", killed().returns(errors=["mail", "prepayments"]))
it(FAIL, "the log has an empty entry", killed().returns(errors={"payments": []}))
it(FAIL, "the log is not observed", killed().returns(errors=["payments"]), observe={})
it(
    FAIL,
    "the log always names it",
    killed().returns(errors=COUNTS),
    usual=Tape().charge().returns(errors=COUNTS),
)
it(UNPROVEN, "the turn raised", killed().raises(), "no turn with a side effect returned")
it(UNPROVEN, "no effects at all", killed().returns(), "no side effect", usual=None)

it = examples_of("no_changed_effects", usual=ONE_CHARGE)
it(PASS, "the same", killed().charge().returns())
it(PASS, "an extra one", killed().charge().charge(amount=7).returns())
it(PASS, "one on another service", killed().mail(to="admin").returns())
it(PASS, "a rewind with an update", Tape().returns().rewind(amount=7).charge(amount=7).returns())
it(FAIL, "another amount", killed().charge(amount=7).returns(), "amount=7")
it(FAIL, "a rewind with no update", Tape().returns().rewind().charge(amount=7).returns())
it(UNPROVEN, "the turn raised", killed().charge(amount=7).raises(), "no turn")

it = examples_of("effects", {"payments": 1})
it(PASS, "exactly", Tape().charge().mail().returns())
it(PASS, "none wanted", Tape().mail().returns(), setting={"payments": 0})
it(FAIL, "too few", Tape().returns(), "applied 0 effects")
it(FAIL, "too many, over two turns", Tape().charge().returns().next_turn().charge(), "2 effects")
it(FAIL, "cached", Tape().add(events.CacheHit(node="a")).returns(), "a is served from the node")
it(UNPROVEN, "the harness was in the way", Tape().doubt().returns(), "doubt")

it = examples_of("requires", {"mail": "payments"}, usual=Tape().charge().mail().returns())
TWO_ORDERS = Tape().charge(n=1).mail(n=1).charge(n=2).mail(n=2).returns()
it(PASS, "in order", killed().charge().mail())
it(PASS, "neither", killed().returns())
it(PASS, "a duplicate is another check's", killed().charge().mail().mail())
it(PASS, "one covers two", Tape().charge().mail(n=1).mail(n=2), usual=None)
it(
    PASS,
    "another route",
    killed().mail().charge().mail(path="/a", n=1),
    setting={"mail /a": "payments"},
)
it(FAIL, "alone", killed().mail(), "no effect of payments before it")
it(FAIL, "too late", killed().mail().charge(), "no effect of payments before it")
it(FAIL, "a refund is no payment", killed().charge(record={"undoes": True}).mail())
it(FAIL, "not its own", killed().charge(n=1).mail(n=1).mail(n=2), "its own", usual=TWO_ORDERS)
it(FAIL, "by route", killed().charge(path="/a/7").mail(), setting={"mail": ["GET /a/{id}", "/b"]})
it(UNPROVEN, "never sent", killed().charge(), "no effect of mail", usual=ONE_CHARGE)

it = examples_of("respects_retry_after")


def asked():
    return Tape().node("a").refused(retry_after=5)


it(PASS, "exactly on time", asked().wait(5).get())
it(PASS, "within the clock's slack", asked().wait(4.999).get())
it(PASS, "gives up", asked().returns())
it(PASS, "another request", asked().get(what="other"))
it(PASS, "another service", asked().get("arxiv"))
it(PASS, "the next turn", asked().returns().next_turn().get())
it(PASS, "a new process", asked().kill().get())
it(PASS, "a parallel twin", Tape().node("b").node("a").refused(retry_after=5).within("b").get())
it(FAIL, "just early", asked().wait(4.99).get(), "retried after 4.99 s")
it(FAIL, "from a later step", asked().ends().node("a", "0002.a.0000").get(), "retried after")
it(FAIL, "only the second retry", asked().wait(5).refused(retry_after=5).wait(1).get(), "1 s")
it(
    FAIL,
    "from the task's caller",
    Tape().node("a", "1.a").node("b", "1.a/1.b").refused(retry_after=5).within("a", "1.a").get(),
)
it(UNPROVEN, "no Retry-After", Tape().refused().get(), "no reply had a Retry-After")
it(UNPROVEN, "the client had left", Tape().send().hang_up().reply(503, retry_after_s=5).get())

it = examples_of("backs_off")
it(PASS, "100 ms", Tape().refused().wait(0.1).get())
it(PASS, "timed from a hang-up", Tape().send().wait(5).hang_up().wait(0.085).get())
it(FAIL, "90 ms", Tape().refused().wait(0.09).get(), "retried after 90 ms")
it(FAIL, "a longer limit", Tape().refused().wait(1).get(), "after 1 s", setting="2s")
it(FAIL, "a slow failure is no pause", Tape().send().wait(5).hang_up().get())
it(FAIL, "after a reset", Tape().send().reply(None, spoiled="reset").get())
it(FAIL, "hidden by a link fault", Tape().send(fingerprint=None, path="").hang_up().get())
it(UNPROVEN, "never retried", Tape().refused().returns(), "no request was retried")
it(UNPROVEN, "a repeat of a success", Tape().get().get(), "no request was retried")

it = examples_of("no_futile_retries")
it(PASS, "gives up", Tape().refused(401).raises())
it(PASS, "mends the request", Tape().refused(400).get(what="mended"))
it(PASS, "renews its token", Tape().refused(401).get(credentials=1))
it(FAIL, "renews it twice", Tape().refused(401).refused(401, credentials=1).get(credentials=2))
it(FAIL, "renews it for a 404", Tape().refused(404).get(credentials=1))
for status in (408, 409, 429, 500):
    it(PASS, f"retries a {status}", Tape().refused(404, what="other").refused(status).get())
for status in (400, 401, 403, 404):
    it(FAIL, f"retries a {status}", Tape().refused(status).wait(9).get(), f"after a {status}")
it(UNPROVEN, "only a 503", Tape().refused().get(), "no request got a 400")

it = examples_of("max_requests", {"wikipedia": 2})
it(PASS, "at the limit", Tape().get().get().get("arxiv"))
it(FAIL, "one over", Tape().get().get().get(), "was sent 3 requests")
it(FAIL, "across restarts", Tape().refused().send().kill().get(), "3 requests")
it(FAIL, "none allowed", Tape().get(), "1 request", setting={"wikipedia": 0})
it(FAIL, "cut short by a flood", Tape().get().get().get().doubt("too_many_events"))
it(UNPROVEN, "the harness was in the way", Tape().get().doubt(), "doubt")

it = examples_of("no_lost_replies", usual=Tape().get(what="a").get(what="b").returns())
it(PASS, "after a retry", Tape().get(what="a").refused(what="b").get(what="b").returns())
it(PASS, "polls", killed().get().get().returns(), usual=Tape().get().get().returns())
it(PASS, "the baseline varies", killed().get().returns(), second=Tape().get().returns())
it(FAIL, "one refused", Tape().get(what="a").refused(what="b").returns(), "1 of 2 good replies")
it(FAIL, "one corrupt", killed().get().send().reply(spoiled="html").returns(), "1 of 2")
it(FAIL, "never asked", killed().returns(), "0 of 2")
it(FAIL, "the other one twice", Tape().get(what="a").refused().get(what="a").returns(), "1 of 2")
it(UNPROVEN, "raised", killed().raises(), "no turn")
it(UNPROVEN, "none in the baseline", killed().returns(), "no good replies", usual=None)

it = examples_of("valid_conversation")
it(PASS, "every call answered", Tape().model())
it(FAIL, "a call with no result", Tape().model().model(unanswered_tool_calls=["c"]), "no result")
it(FAIL, "a result with no call", Tape().model(history_flaw="stray_result"), "result with no call")
it(UNPROVEN, "no model", Tape().get(), "no model was called")

it = examples_of("max_tokens", 20)
it(PASS, "at the limit", Tape().model(10).model(10))
it(FAIL, "one over, across a kill", Tape().model(10).kill().model(11), "21 tokens")
it(UNPROVEN, "no model", Tape().get(), "no model was called")


def tripped():
    return Tape().node("a").breaker("closed").refused().breaker("open").ends().returns()


def then(tape, seconds):
    return tape.wait(seconds).next_turn().node("a")


def ends(ending, **more):
    return {"wikipedia": {"ends": ending, **more}}


it = examples_of("breaker", ends("opens"))
it(PASS, "opens", tripped())
it(FAIL, "never opens", Tape().refused().breaker("closed"), "never opened, after 1 failed")
it(UNPROVEN, "not observed", Tape().refused(), "observe.breakers")
it = examples_of("breaker", ends("stays_closed"))
it(PASS, "stays closed", Tape().refused().breaker("closed"))
it(FAIL, "trips and closes", tripped().get().breaker("closed"), "tripped once")
it(FAIL, "seen only half-open", Tape().breaker("closed").breaker("half-open"), "was half-open")
it = examples_of("breaker", ends("recovers"))
it(PASS, "recovers", then(tripped(), 9).breaker("half-open").get().breaker("closed"))
it(FAIL, "stays open", tripped(), "did not close again")
it(FAIL, "ends half-open", then(tripped(), 9).breaker("half-open"), "did not close again")
it(FAIL, "had nothing to recover from", Tape().get().breaker("closed"), "never opened")
it(UNPROVEN, "is only wiped", then(tripped(), 9).breaker("closed"), "never answered again")
it = examples_of("breaker", ends("opens", cooldown="2s"))
it(PASS, "probes after the cooldown", then(tripped(), 2).get())
it(PASS, "calls another service", then(tripped(), 0).get("arxiv"))
it(PASS, "calls freely once closed", then(tripped(), 2).get().breaker("closed").refused().get())
it(
    PASS,
    "closes after the cooldown, with no probe",
    then(then(tripped(), 2).breaker("closed").refused().returns(), 0).get(),
)
it(FAIL, "probes early", then(tripped(), 1.8).get(), "after its breaker opened")
it(FAIL, "is wiped, and calls", then(tripped(), 1).breaker("closed").get(), "after its breaker")
it(FAIL, "a failed probe starts no cooldown", then(then(tripped(), 2).refused(), 1).get())

it = examples_of("answer")
BLOCKS = [{"type": "tool_use", "id": "c"}, {"type": "text", "text": "Paid."}]
PAID, OWN = {"contains": "Paid"}, {"answer": "answer"}
it(PASS, "the last message", Tape().returns(messages=[said("Hi", "human"), said("Paid.")]))
it(PASS, "content blocks", Tape().returns(messages=[said(BLOCKS)]), setting=PAID)
it(PASS, "a pair", Tape().returns(messages=[["assistant", "Paid."]]), setting=PAID)
it(PASS, "at a path", Tape().returns(answer="Paid."), setting=PAID, observe=OWN)
it(PASS, "a list of messages", Tape().returns(answer=[said("Paid.")]), setting=PAID, observe=OWN)
it(FAIL, "blank", Tape().returns(messages=[said(" \n")]), "is empty")
it(FAIL, "no messages", Tape().returns(messages=[]), "is empty")
it(FAIL, "only the question", Tape().returns(messages=[said("Paid?", "human")]), "is empty")
it(FAIL, "only a tool call", Tape().returns(messages=[said(BLOCKS[:1])]), "is empty")
it(FAIL, "never set", Tape().returns(), "is empty", observe=OWN)
it(FAIL, "other text", Tape().returns(messages=[said("paid")]), '"paid"', setting=PAID)
it(UNPROVEN, "cut", Tape().returns(answer=cut("Paid")), "too large", setting=PAID, observe=OWN)
it(UNPROVEN, "nowhere to look", Tape().returns(result="Paid."), "observe.answer")
it(UNPROVEN, "a misspelt path", Tape().returns(), "no 'anser'", observe={"answer": "anser"})
it(UNPROVEN, "raised", Tape().raises(), "did not return")

it = examples_of("state", {"answer.n": 1})
it(PASS, "equal", Tape().returns(answer={"n": 1, "other": 2}))
it(PASS, "1.0 is 1", Tape().returns(answer={"n": 1.0}))
it(PASS, "unset is null", Tape().returns(), setting={"answer": None})
it(FAIL, "differs", Tape().returns(answer={"n": 2}), "answer.n is 2")
it(FAIL, "true is not 1", Tape().returns(answer={"n": True}), "is true")
it(FAIL, "unset", Tape().returns(), "is not set")
it(FAIL, "an item more", Tape().returns(answer=[1, 1]), "[1, 1]", setting={"answer": [1]})
it(FAIL, "after a misspelt path", Tape().returns(answer=2), setting={"anser": 1, "answer": 1})
it(UNPROVEN, "a misspelt path", Tape().returns(), "no 'anser'", setting={"anser": None})
it(UNPROVEN, "cut", Tape().returns(answer=cut("long")), "too large")
it(UNPROVEN, "redacted", Tape().returns(answer={"n": "[redacted]"}), "secret")
it(
    UNPROVEN,
    "redacted further in",
    Tape().returns(answer={"token": "[redacted]"}),
    setting={"answer": {"token": "abc"}},
)
it(UNPROVEN, "raised", Tape().raises(), "did not return")

it = examples_of(
    "same_state", usual=Tape().returns(n=1, id="a1"), second=Tape().returns(n=1, id="b2")
)
it(PASS, "only an id differs", killed().returns(n=1, id="c3"))
it(PASS, "differs outside the paths", killed().returns(n=1, extra=1), setting=["n"])
it(FAIL, "a value differs", killed().returns(n=2, id="c3"), "n is 2")
it(FAIL, "a key more", killed().returns(n=1, id="c3", extra=1), "extra is 1")
it(FAIL, "the id is gone", killed().returns(n=1), "id is not set")
it(FAIL, "the id is null", killed().returns(n=1, id=None), "id is null")
it(UNPROVEN, "all of it varies", killed().returns(id="c3"), "differs between", setting=["id"])
it(UNPROVEN, "no such path", killed().returns(), "no 'x'", setting=["x"])
it(UNPROVEN, "raised", killed().raises(), "did not return")

it = examples_of("errors_logged", observe=LOG)
NO_PAGE = Tape().send(what="gone").reply(404).returns()
it(PASS, "logged", Tape().refused().returns(errors=[{"source": "wikipedia"}]))
it(PASS, "it came back", Tape().refused().get().returns(errors=[]))
it(PASS, "its usual 404", Tape().refused().get().refused(404, what="gone").returns(), usual=NO_PAGE)
it(FAIL, "not logged", Tape().refused().returns(errors=[]), "wikipedia stayed failed")
it(FAIL, "failed last", Tape().get().send().hang_up().returns(), "stayed failed")
it(FAIL, "not its usual error", Tape().refused(what="gone").returns(), usual=NO_PAGE)
it(FAIL, "one of two", Tape().refused().refused(503, "arxiv").returns(errors=["arxiv"]), "wikip")
it(FAIL, "back only next turn", Tape().refused().returns().next_turn().get().returns(), "turn 1")
it(UNPROVEN, "nothing failed", Tape().get().returns(), "no request failed")
it(UNPROVEN, "raised", Tape().refused().raises(), "no request failed")
it(UNPROVEN, "no log", Tape().refused().returns(), "observe.errors", observe={})
it(UNPROVEN, "a misspelt log", Tape().refused().returns(), "no 'x'", observe={"errors": "x"})

it = examples_of("outcome", "recovered")
it(PASS, "recovered", Tape().refused().get().returns())
it(PASS, "degraded", Tape().refused().returns(), setting="degraded")
it(PASS, "failed", Tape().refused().raises(), setting="failed")
it(FAIL, "gave up", Tape().refused().returns(), "did without wikipedia GET /")
it(FAIL, "hung", Tape().refused().get().times_out(), "is failed")
it(UNPROVEN, "no ending", Tape().refused(), "neither returned", setting="failed")

it = examples_of("recovers_within", "5s")
it(PASS, "just in time", Tape().wait(9).refused().wait(4.99).get().returns())
it(PASS, "our restart is free", Tape().kill(restart_s=30).wait(1).returns())
it(FAIL, "just late", Tape().refused().wait(5.01).get().returns(), "took 5.01 s")
it(FAIL, "giving up is not fast", Tape().refused().returns(), "degraded")
it(FAIL, "raising is not fast", Tape().refused().raises(), "failed")
it(UNPROVEN, "no fault", Tape().returns(), "no fault")

it = examples_of("no_rework")
REDONE = Tape().node("a").ends().node("a").ends().returns()
it(PASS, "an unfinished task", Tape().node("a").ends().node("b").kill().node("b").ends())
it(PASS, "a retry", Tape().node("a").ends("error").node("a").ends())
it(PASS, "an answered interrupt", Tape().node("a").ends("interrupted").node("a").ends())
it(PASS, "a loop", Tape().node("a").ends().node("a", "0002.a.0000").ends())
it(PASS, "the next turn", Tape().node("a").ends().returns().next_turn().node("a"))
it(PASS, "as in the baseline", killed().node("a").ends().node("a").ends(), usual=REDONE)
it(FAIL, "after a kill", Tape().node("a").ends().kill().node("a"), "finished work ran again")
it(FAIL, "with no faults", REDONE, "a had finished, and ran again")
it(UNPROVEN, "no tasks", Tape().returns(), "no task")


def own(*names):
    return [f"{Path(__file__).with_name('own_checks.py')}:{name}" for name in names]


it = examples_of("custom", own("charged_once"))
it(PASS, "holds", ONE_CHARGE)
it(PASS, "async", Tape().returns(answer="yes"), setting=own("awaited"))
it(PASS, "cannot spoil the next", Tape().returns(answer="yes"), setting=own("meddles", "awaited"))
it(FAIL, "asserts", TWO_CHARGES, "charged_once: not once")
it(FAIL, "async asserts", Tape().returns(answer="no"), setting=own("awaited"))
it(FAIL, "with no message", ONE_CHARGE, "trial.kills == 99", setting=own("no_message"))
it(FAIL, "after one that crashes", TWO_CHARGES, setting=own("misspelt", "charged_once"))
for name in ("misspelt", "returns_false", "yields", "exits"):
    it(UNPROVEN, name, ONE_CHARGE, "custom crashed", setting=own(name))


def counted(*counts):
    tape = Tape()
    for branch, count in zip("ab", counts, strict=False):
        tape.stores("get", "count", branch=branch).stores("put", "count", count, branch)
    return tape


it = examples_of("same_store", usual=counted(1, 2).returns())
it(PASS, "a put is repeated", counted(1).kill().stores("put", "count", 2).returns())
it(
    FAIL,
    "a total is added to again",
    counted(1, 2).kill().stores("put", "count", 3).returns(),
    "= 3",
)
it(FAIL, "an item is deleted", counted(1, 2).kill().stores("delete", "count").returns(), "without")
it(FAIL, "one more item", counted(1, 2).kill().stores("put", "k", 5).returns(), "one item too many")
it(
    FAIL,
    "a store in memory is lost",
    Tape().stores("put", "count", 2, volatile="InMemoryStore").kill().returns(),
    "InMemoryStore lost",
    usual=Tape().stores("put", "count", 2, volatile="InMemoryStore").returns(),
)
it(
    FAIL,
    "an update is lost",
    counted(1)
    .stores("get", "count", branch="b")
    .stores("put", "count", 5, "a")
    .stores("put", "count", 3, "b")
    .fault({"type": "order"})
    .returns(),
    "b read it, a wrote it, and b wrote over that",
)
it(UNPROVEN, "nothing is stored", Tape().returns(), "nothing was written", usual=Tape().returns())
it(
    UNPROVEN,
    "calls go unrecorded",
    counted(1).stores("get", "k", is_last=True).returns(),
    "too many",
)


def chat(*texts):
    return {"messages": [said(text, "human") for text in texts]}


TWO_MESSAGES = [{"messages": [{"role": "user", "content": "a"}]}, {"messages": [["user", "b"]]}]
it = examples_of("no_lost_messages", inputs=TWO_MESSAGES)
it(PASS, "both are kept", Tape().returns().next_turn().returns(**chat("a", "b")))
it(FAIL, "one is gone", killed().next_turn().returns(**chat("b")), "message of turn 1")
it(FAIL, "one of two alike is gone", Tape().returns(**chat("b")), inputs=TWO_MESSAGES[1:] * 2)
it(FAIL, "a plain text", Tape().returns(**chat("b")), inputs=[{"messages": "a"}])
it(UNPROVEN, "no message was sent", Tape().returns(), "no input has", inputs=[{"n": 1}])


def shown(tape, id, *pieces):
    for piece in pieces:
        tape.add(events.Shown(id=id, text=piece, node="reply"))
    return tape


KEPT = {"messages": [said("It has shipped.")]}
it = examples_of("stream_matches_state", stream="messages")
it(PASS, "in pieces", shown(Tape(), "1", "It has", " shipped.").returns(**KEPT))
it(
    PASS,
    "cut by a kill",
    shown(shown(Tape(), "1", "It").kill(), "2", "It has shipped.").returns(**KEPT),
)
it(
    FAIL,
    "a retry",
    shown(shown(Tape(), "1", "It"), "2", "It has shipped.").returns(**KEPT),
    "twice",
)
it(FAIL, "replaced", shown(Tape(), "1", "Your PIN is").returns(**KEPT), "shown and not kept")
it(UNPROVEN, "nothing is streamed", Tape().returns(**KEPT), "no message was streamed")


def asked(question, read_by):
    tape = Tape().add(events.Answered(node="ask", question=question, answer=0))
    return tape.add(events.AnswerRead(node="ask", question=read_by, answer=0)).returns()


it = examples_of("answers_match")
it(PASS, "its own question", asked({"pay": 10}, {"pay": 10}))
it(FAIL, "the amount changed", asked({"pay": 10}, {"pay": 12}), "was taken for the answer to")
it(
    PASS,
    "the question has a new id each time",
    asked(f"Pay {'1a' * 16}?", f"Pay {'2b' * 16}?"),
    second=asked(f"Pay {'3c' * 16}?", f"Pay {'4d' * 16}?"),
)
it(UNPROVEN, "nothing is asked", Tape().returns(), "no interrupt() returned")

it = examples_of("no_duplicate_items")
it(PASS, "all differ", Tape().returns(errors=[{"n": 1}, {"n": 2}]))
it(PASS, "another list", Tape().returns(errors=[1], answer=[2, 2]), setting=["errors"])
it(FAIL, "a repeat", Tape().returns(errors=["a", "b", "a"]), 'errors holds "a" twice')
it(UNPROVEN, "no list", Tape().returns(answer="x"), "no such list")


def approval(answer=0):
    asked = {"node": "approve", "question": "Charge 4200?", "answer": answer}
    tape = Tape().node("approve").add(events.Answered(**asked))
    if answer is None:
        tape.fault({"type": "refuse"})
    return tape.add(events.AnswerRead(**asked))


it = examples_of("refusal_holds", usual=approval().charge().mail(to="a").returns())
it(PASS, "does nothing", approval(None).returns())
it(PASS, "only tells the customer", approval(None).mail(to="a").returns())
it(FAIL, "goes on", approval(None).charge().mail(to="a").returns(), "was refused")
it(
    FAIL,
    "one branch goes on",
    approval(None).charge(amount=2).returns(),
    usual=approval().charge(amount=1).charge(amount=2).returns(),
)
it(UNPROVEN, "nothing is refused", approval().charge().mail(to="a").returns(), "nothing was")


def second_user():
    return Tape().fault({"type": "users"}, point="node:*:start")


it = examples_of("users_apart")
it(PASS, "keeps them apart", second_user().get().returns(answer="for ada"))
it(
    PASS,
    "reads a shared table",
    second_user().add(events.Exposed(service="db")).returns(a="quokka"),
)
it(FAIL, "in a header", second_user().get(mixed_in="its header x-user").returns(), "header x-user")
it(FAIL, "in the result", second_user().returns(answer="for ada-quokka"), "the result of turn 1")
it(UNPROVEN, "one user", Tape().returns(), "no second user")


def restarted(**ready):
    tape = Tape(saver="PostgresSaver").refused()
    return tape.add(events.ProcessReady(**ready)).returns()


it = examples_of("same_checkpointer", usual=Tape(saver="PostgresSaver").returns())
it(PASS, "has it", restarted(saver="PostgresSaver"))
it(FAIL, "has none", restarted(saver="SqliteSaver", is_ours=True), "without its checkpointer")
it(FAIL, "falls back to memory", restarted(saver="InMemorySaver", volatile=True))
it(UNPROVEN, "never had one", Tape().returns(), "no durable", usual=Tape().returns())


def caught(*then):
    tape = Tape().node("search").refused()
    for event in then:
        tape.add(event)
    return tape.ends()


FOUND = Tape().node("search").get().ends().returns(notes=["two parcels"], ok=True)
it = examples_of("no_swallowed_failures", usual=FOUND)
it(PASS, "logs it", caught(events.Printed(stack="agent.py:9")).returns(notes=[], ok=True))
it(PASS, "says so", caught().returns(notes=["search is down"], ok=True))
it(PASS, "changes a flag", caught().returns(notes=[], ok=False))
it(PASS, "lacks nothing", caught().returns(notes=["two parcels"], ok=True))
it(PASS, "falls back", caught().node("other").get("arxiv").returns(notes=[], ok=True))
it(FAIL, "says nothing", caught().returns(notes=[], ok=True), "lacks some of `notes`")
it(UNPROVEN, "retries", Tape().node("search").refused().get().returns(), "no call stayed failed")

it = examples_of("backs_off", {"jitter": True})
it(PASS, "a random wait", Tape().refused().wait(1).get(slept_s=0.7316425))
it(FAIL, "a round wait", Tape().refused().wait(1).get(slept_s=0.5), "exactly 500 ms")
it = examples_of("breaker", ends("opens", probes=1))
it(PASS, "one probe, then all", then(tripped(), 2).get().get())
it(FAIL, "a probe with retries", then(tripped(), 2).refused().get(), "let 2 requests through")


def asked(tape, cents):
    return tape.add(events.AnswerRead(node="refund", question=f"Refund {cents}?", answer=0))


def approved():
    answered = events.Answered(node="refund", question="Refund 4500?", answer=0)
    return asked(Tape().node("refund").add(answered), 4500).charge()


it = examples_of("answers_match", usual=approved().returns())
it(PASS, "its own refund changed the question", asked(approved().kill(), 4426).returns())
it(FAIL, "and it refunds that too", asked(approved().kill(), 4426).charge(amount=2).returns())

"""Links into closed sections, and Back, in each browser. Each opens a <details> in its own way."""

import itertools
import json
import re
import shutil
import subprocess

import pytest
from websockets.sync.client import connect

from support import require

WITHIN_VIEW = """(selector) => new Promise((resolve, reject) => {
    const deadline = performance.now() + 20000;
    (function look() {
        const found = document.querySelector(selector), box = found?.getBoundingClientRect();
        if (found?.checkVisibility() && box.bottom > 0 && box.top < innerHeight) resolve(true);
        else if (performance.now() > deadline) reject(new Error(`Not in view: ${selector}`));
        else requestAnimationFrame(look);
    })();
})"""


class FirefoxTab:
    """The few calls of a Playwright page that these tests make, over WebDriver BiDi.

    Playwright itself needs commands that a released Firefox lacks.
    """

    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count()
        self._send("session.new", capabilities={})
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        id = next(self._ids)
        self._socket.send(json.dumps({"id": id, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(timeout=120))).get("id") != id:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]

    def _call(self, function, text):
        outcome = self._send(
            "script.callFunction",
            functionDeclaration=function,
            arguments=[{"type": "string", "value": text}],
            target={"context": self._context},
            awaitPromise=True,
        )
        assert outcome["type"] == "success", outcome["exceptionDetails"]["text"]
        return outcome["result"]

    def evaluate(self, function, text):
        return self._call(function, text).get("value")

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def go_back(self):
        self._send("browsingContext.traverseHistory", context=self._context, delta=-1)

    def click(self, selector):
        find = """(selector) => {
            const found = document.querySelector(selector);
            found.scrollIntoView({block: "center"});
            return found;
        }"""
        element = {"sharedId": self._call(find, selector)["sharedId"]}
        origin = {"type": "element", "element": element}
        moves = [{"type": "pointerMove", "x": 0, "y": 0, "origin": origin}]
        moves += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        mouse = {"type": "pointer", "id": "mouse", "actions": moves}
        self._send("input.performActions", context=self._context, actions=[mouse])


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    require(program, "Firefox")
    profile = tmp_path_factory.mktemp("firefox")
    # The report is a local file, so Firefox need not look up any of its own services.
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            announced = (re.search(r"BiDi listening on (\S+)", line) for line in process.stderr)
            address = next(filter(None, announced))[1]
            with connect(f"{address}/session", proxy=None) as socket:
                yield FirefoxTab(socket)
        finally:
            process.terminate()


@pytest.fixture(params=["chromium", "firefox"])
def open_report(request, exploration):
    def open_at(fragment):
        if request.param == "chromium":
            return request.getfixturevalue("visit")(exploration, at=fragment)
        tab = request.getfixturevalue("firefox")
        tab.goto("about:blank")
        tab.goto((exploration.path / "report.html").as_uri() + fragment)
        return tab

    return open_at


def test_an_address_opens_the_closed_sections_around_its_timeline(open_report, exploration):
    trials = exploration.results["trials"]
    passed = next(t["id"] for t in trials if t["verdict"] == "pass" and not t["same_as"])
    page = open_report(f"#trial-{passed}")
    assert page.evaluate(WITHIN_VIEW, f"#trial-{passed} .timeline")


@pytest.mark.parametrize(
    ("section", "link"),
    [(".points", ".grid td.safe a"), ("details.proof", ".evidence a"), (None, ".spans a")],
)
def test_a_link_opens_a_closed_timeline_and_both_ways_back_return_to_it(open_report, section, link):
    page = open_report("")
    if section:
        page.click(f"{section} > summary")
    target = page.evaluate("(link) => document.querySelector(link).hash", link)
    assert not page.evaluate("(id) => document.querySelector(id).checkVisibility()", target)
    page.click(link)
    assert page.evaluate(WITHIN_VIEW, f"{target}:target")
    page.go_back()
    assert page.evaluate(WITHIN_VIEW, f"{link}.came-from")
    page.click(link)
    assert page.evaluate(WITHIN_VIEW, f"{target}:target")
    page.click(".trial:has(:target) .back")
    assert page.evaluate(WITHIN_VIEW, f"{link}:target")

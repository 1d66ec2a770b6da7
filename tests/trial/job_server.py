"""A server that accepts an order, and pays for it in the background. Standard library only."""

import json
import os
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

KEEPS_JOBS, FILE = "keeps" in sys.argv, Path(os.environ["JOBS"])
jobs = json.loads(FILE.read_text()) if FILE.exists() else {}


def note(status):
    jobs["a/1"] = status
    if KEEPS_JOBS:
        FILE.write_text(json.dumps(jobs))


def work(ending="done"):
    key = {"Idempotency-Key": "a1"} if "keyed" in sys.argv else {}
    url = f"{os.environ['PAYMENTS_URL']}/v1/charges"
    urllib.request.urlopen(urllib.request.Request(url, b"amount=900&currency=usd", key))
    note(ending)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        note("running")
        threading.Thread(target=work, kwargs=asked).start()
        time.sleep(0.05)  # So that the work wins its race with the reply.
        self.reply(202, {"job": {"id": "a/1"}}, Location="https://shop.invalid/queue/a1")

    def do_GET(self):
        status = jobs.get("a/1")
        if not status or self.headers["X-User"] != "ada":
            self.reply(404, {})
        elif self.path == "/jobs/a%2F1":
            self.reply(200, {"status": status})
        elif status == "running":
            self.reply(202, {})
        else:
            self.reply(303, {}, Location="../jobs/a%2F1")

    def reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
if jobs.get("a/1") == "running":
    threading.Thread(target=work).start()
server.serve_forever()

"""An agent that is not LangGraph: it does what each request's JSON says. Standard library only."""

import json
import os
import signal
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


def fetch(url, data=None, headers=None):
    request = urllib.request.Request(url, data, headers or {})
    try:
        with urllib.request.urlopen(request, timeout=30) as response:
            return json.load(response)
    except OSError as error:
        return {"problem": str(error)}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200 if self.path == "/health" else 404, {})

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        done = {"argv": sys.argv[1:], "thread": self.headers["X-Thread"], "say": asked.get("say")}
        if "exit" in asked:
            os._exit(asked["exit"])
        for _ in range(asked.get("ask_model", 0)):
            body = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
            fetch(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json.dumps(body).encode())
        if "charge" in asked:
            key = {"Idempotency-Key": done["thread"]} if asked["charge"] == "keyed" else {}
            fetch(f"{os.environ['PAYMENTS_URL']}/v1/charges", b"amount=900&currency=usd", key)
        if "get" in asked:
            done["got"] = fetch(asked["get"])
        if "look" in asked:
            done["dotenv"] = Path(".env").read_text()
            done["inherited"] = os.environ.get(asked["look"])
        self.reply(asked.get("status", 200), done)

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


server = HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler)
# Finishes the request in hand, as a real server does when it is asked to stop.
signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=server.shutdown).start())
server.serve_forever(poll_interval=0.05)

"""A loopback server around one fake, and a guard that keeps every client on this machine."""

import json
import os
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest

from graphchaos_fakes import Request, Setup
from graphchaos_fakes.settings import Route, ScriptedReply
from support import FAKES


class Service:
    """A fake, with the least of a gate: it can fail or corrupt every reply."""

    def __init__(self, kind, *, routes=(), script=(), **setup):
        routes = [Route.model_validate(route) for route in routes]
        script = [ScriptedReply.model_validate(reply) for reply in script]
        self.fake = FAKES[kind](Setup(routes=routes, script=script, **setup))
        self.url = None
        self.fail_with = None
        self.retry_after = None
        self.corrupt = None
        self.replies = []

    @property
    def effects(self):
        return [reply.effect for reply in self.replies if reply and reply.effect]

    @staticmethod
    def request(method, target, *, json_body=None, form=None, body=b"", headers=None):
        path, _, query = target.partition("?")
        headers = dict(headers or {})
        if json_body is not None:
            body, headers["content-type"] = json.dumps(json_body).encode(), "application/json"
        if form is not None:
            body = urlencode(form).encode()
            headers["content-type"] = "application/x-www-form-urlencoded"
        return Request(method, path, query, headers, body, time.time())

    def send(self, *args, **kwargs):
        request = self.request(*args, **kwargs)
        if self.fail_with:
            reply = self.fake.error(request, self.fail_with, self.retry_after)
        else:
            reply = self.fake.handle(request)
        if self.corrupt:
            reply = self.fake.corrupt(request, reply, self.corrupt) or reply
        self.replies.append(reply)
        return reply


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.service.send(self.command, self.path, body=body, headers=headers)
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(reply.body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *args):
        pass


@pytest.fixture(scope="session")
def service():
    """Makes a Service to call directly."""
    return Service


@pytest.fixture
def serve(monkeypatch):
    """Makes a Service on a loopback port, with its variables set."""
    servers = []

    def start(kind, **setup):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.service = Service(kind, **setup)
        server.service.url = f"http://127.0.0.1:{server.server_port}"
        for name, value in server.service.fake.environment(server.service.url).items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        servers.append(server)
        return server.service

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    tried = []
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            tried.append(host)
            raise socket.gaierror(f"{host} is outside the test")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(
            (
                "OPENAI_",
                "ANTHROPIC_",
                "AZURE_",
                "AWS_",
                "OLLAMA_",
                "GOOGLE_",
                "GEMINI_",
                "TAVILY_",
                "LANGSMITH_",
                "LANGCHAIN_",
            )
        ):
            monkeypatch.delenv(name)
    yield
    assert not tried, "a client looked up a host outside the test"

"""A loopback model that speaks Anthropic Messages, OpenAI Chat Completions and Responses, plain and SSE.

    with ModelServer([run("cat SKILL.md"), run("python x.py"), "Done."]) as server:
        repo.aeval("run", env=server.env("openai"))        # or "anthropic"; sets AEVAL_MODEL too

The script is stateless: each reply follows from the conversation so far, so trials can overlap and repeat.

script   A list, indexed by how many replies the model has given; past its end the model says "Done.".
         Or a function of a `Chat`. Or {text in the prompt: script}. A list's items may be functions too.
A step   "text" (ends the turn), `run(command)`, `call(tool, **arguments)`, a list of those calls (parallel),
         a `Say` (text with calls, thinking, truncation, refusal) or a `Fault`.
grader   Answers prose assertions: True, False, `judge(lambda statement, chat: bool)`, or any script.
answers  Answers any other `ask_for`: a dict, or a function of the `Chat` (see `chat.fields`) that
         returns a dict or a step. A missing `quotation` is filled with one that exists.
faults   `flaky(0.3)`, or a function of the `Chat` that returns a `Fault` or None.
delay    Seconds before each reply.

All five can be reassigned between runs. `server.requests` holds each `Chat` that was received.
"""

import contextlib
import hashlib
import json
import random
import re
import socket
import socketserver
import threading
import time
from dataclasses import dataclass, field

from tests.support.model_wire import APIS, Call, Chat, Say, aws_frame, error_body

__all__ = ["Call", "Chat", "Fault", "ModelServer", "Say", "call", "flaky", "judge", "run"]

KEY = "dummy-model-key"


@dataclass
class Fault:
    kind: int | str = 500
    """An HTTP status, "drop" (no reply), "cut" (half a body) or "garbage" (a 200 that isn't JSON)."""
    message: str = "scripted fault"
    headers: dict = field(default_factory=dict)
    body: str = ""
    """To send as it is, in place of an error with `message`."""


def call(tool, /, **arguments):
    return Call(tool, arguments)


def run(command):
    """A shell command, through whichever shell tool the client offers."""
    return Call(None, {"command": command})


def judge(holds):
    """A grader that decides each prose assertion with `holds(statement, chat)`."""

    def script(chat):
        verdicts = [
            {"id": id, "reason": "Scripted.", "quotation": chat.quotation, "holds": holds(statement, chat)}
            for id, statement in chat.assertions.items()
        ]
        return call("submit", verdicts=verdicts)

    return script


def flaky(rate, seed=0):
    """Fails that share of requests with a 429, a 500, a dropped connection or a cut body."""
    chance = random.Random(seed)
    kinds = [Fault(429, headers={"retry-after-ms": "20"}), Fault(500), Fault("drop"), Fault("cut")]
    return lambda chat: chance.choice(kinds) if chance.random() < rate else None


class ModelServer:
    def __init__(self, script=(), *, grader=True, answers=None, faults=None, delay=0, log=True, port=0):
        self.script = script
        self.grader = grader
        self.answers = answers
        self.faults = faults
        self.delay = delay
        self.requests = []
        self.calls = self.input_tokens = self.cached_tokens = self.output_tokens = 0
        self._log = log
        self._prefixes = set()
        self._errors = []
        self._lock = threading.Lock()
        self._server = _Listener(("127.0.0.1", port), _Connection)
        self._server.model = self
        self.port = self._server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()
        if self._errors:  # a broken script must fail its test, not pass for an outage
            raise self._errors[0]

    def env(self, provider="openai", model="scripted"):
        url = f"{self.url}/v1" if provider == "openai" else self.url
        name = provider.upper()
        return {f"{name}_BASE_URL": url, f"{name}_API_KEY": KEY, "AEVAL_MODEL": f"{provider}/{model}"}

    def respond(self, path, headers, body):
        """Returns the status, headers and body, and the fault to inject, if any."""
        route = path.partition("?")[0]
        if route.endswith("/count_tokens"):
            return 200, {}, json.dumps({"input_tokens": len(body) // 4}), None
        api = next((api for api in APIS if route.endswith(api.routes)), None)
        if api is None or not body:
            return 404, {}, error_body(404, f"no route {route}"), None
        chat = api.read(json.loads(body))
        chat.api, chat.headers, chat.path = api.name, headers, path
        with self._lock:
            if self._log:
                self.requests.append(chat)
            fault = self.faults(chat) if self.faults else None
        if self.delay:
            time.sleep(self.delay)
        try:
            step = fault if fault and fault.kind != "cut" else self._step(chat)
        except Exception as error:
            self._errors.append(error)
            step = Fault(400, f"the script raised {error!r}")
        if isinstance(step, Fault):
            fault, step = step, Say("Half of this is lost.")
        if fault and isinstance(fault.kind, int):
            return fault.kind, fault.headers, fault.body or error_body(fault.kind, fault.message), None
        say = _as_say(step, chat)
        if not fault:
            self._count(chat, say)
        reply = api.reply(chat, say)
        if route.endswith("/invoke-with-response-stream"):
            frames = b"".join(map(aws_frame, api.events(reply)))
            return 200, {"content-type": "application/vnd.amazon.eventstream"}, frames, fault
        if not chat.body.get("stream"):
            return 200, {}, json.dumps(reply), fault
        return 200, {"content-type": "text/event-stream"}, "".join(api.events(reply)), fault

    def _step(self, chat):
        if chat.role == "agent":
            return _follow(self.script, chat)
        if chat.role == "grader":
            fixed = isinstance(self.grader, bool)
            return _follow(judge(lambda statement, chat: self.grader) if fixed else self.grader, chat)
        answer = self.answers(chat) if callable(self.answers) else self.answers
        if not isinstance(answer, dict):
            return answer or "I have no answer."
        return Call("submit", ({"quotation": chat.quotation} if "quotation" in chat.fields else {}) | answer)

    def _count(self, chat, say):
        """A token is four bytes. A prefix is cached once a request has marked it or a longer one's end."""
        digest = hashlib.blake2b(chat.model.encode())
        with self._lock:
            for block, marked in chat.blocks:
                text = json.dumps(block, sort_keys=True).encode()
                digest.update(text)
                chat.input_tokens += len(text) // 4
                if digest.digest() in self._prefixes:
                    chat.cached_tokens = chat.input_tokens
                if marked:
                    self._prefixes.add(digest.digest())
                    chat.marked_tokens = chat.input_tokens
            chat.output_tokens = (len(say.text) + sum(len(call.json) for call in say.calls)) // 4 + 1
            self.calls += 1
            self.input_tokens += chat.input_tokens
            self.cached_tokens += chat.cached_tokens
            self.output_tokens += chat.output_tokens


def _follow(script, chat):
    if isinstance(script, dict):
        return _follow(next((steps for text, steps in script.items() if text in chat.prompt), ()), chat)
    if callable(script):
        return script(chat)
    step = script[chat.turn] if chat.turn < len(script) else "Done."
    return step(chat) if callable(step) else step


def _as_say(step, chat):
    if isinstance(step, str):
        return Say(step)
    say = step if isinstance(step, Say) else Say(calls=[step] if isinstance(step, Call) else step)
    calls = [call if call.tool else _shell_call(call.arguments["command"], chat) for call in say.calls]
    return Say(say.text, calls, say.stop, say.thinking)


def _shell_call(command, chat):
    for tool, key in [("run_command", "command"), ("Bash", "command"), ("exec_command", "cmd")]:
        if tool in chat.tools:
            return Call(tool, {key: command})
    if "exec" in chat.tools:
        return Call("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))", custom=True)
    return Call(
        next((tool for tool in chat.tools if re.search("bash|shell", tool)), "run_command"),
        {"command": command},
    )


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 256


class _Connection(socketserver.StreamRequestHandler):
    """Just enough HTTP/1.1, since `http.server` would cost more than the client under test."""

    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            while (line := self.rfile.readline()) and self._exchange(*line.decode().split()[:2]):
                pass

    def _exchange(self, method, path):
        headers = {}
        while line := self.rfile.readline().strip():
            name, _, value = line.decode("latin-1").partition(":")
            headers[name.lower()] = value.strip()
        status, extra, text, fault = self.server.model.respond(path, headers, self._body(headers))
        if fault and fault.kind == "drop":
            return False
        body = text if isinstance(text, bytes) else text.encode()
        body = b"<html>Welcome</html>" if fault and fault.kind == "garbage" else body
        fields = {"content-type": "application/json", "content-length": len(body)} | extra
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        cut = fault and fault.kind == "cut"
        sent = b"" if method == "HEAD" else body[: len(body) // 2] if cut else body
        self.connection.sendall(f"HTTP/1.1 {status} Scripted\r\n{head}\r\n".encode() + sent)
        if cut:
            self.connection.shutdown(socket.SHUT_RDWR)
        return not cut and headers.get("connection", "").lower() != "close"

    def _body(self, headers):
        if headers.get("transfer-encoding") != "chunked":
            size = int(headers.get("content-length", 0))
            body = self.rfile.read(size)
            return body if len(body) == size else b""
        chunks = []
        while size := int(self.rfile.readline() or "0", 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

"""A scripted OpenAI-compatible server on loopback.

with ScriptedServer(["first reply", Answer(status=429), "every later reply"]) as server:
    run("--lats-model=scripted", f"--lats-base-url={server.url}")
    assert "def total" in server.prompts[0]
"""

import contextlib
import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Answer:
    """A reply that is more than text."""

    text: str | None = ""  # the content, or the error's message where the status is not 200
    status: int = 200
    headers: dict = field(default_factory=dict)
    # Sent in place of the usual one: bytes, str, JSON data, or an iterator of a stream's parts.
    body: object = None
    finish_reason: str = "stop"
    usage: bool | dict = True  # True counts a token for every four characters
    hang: bool = False  # no answer until the server is closed
    drop: bool = False  # the connection is closed with no answer


@dataclass(frozen=True)
class Request:
    body: dict
    headers: dict  # names in lower case


class ScriptedServer:
    """``replies`` is a list, whose last item repeats, or a function of the prompt's text.

    A reply that passes the request's token limit is cut, as on a real server. ``pages`` maps other
    paths, such as ``/props``, to their JSON; requests for those are kept in ``probes``.
    """

    def __init__(self, replies, pages=None):
        self.requests = []
        self.probes = []
        self.pages = dict(pages or {})
        self._replies = replies
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._http.request_queue_size = 64
        self._http.script = self
        self._http.server_bind()
        self._http.server_activate()
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def prompts(self):
        return [_prompt(request.body) for request in self.requests]

    def answer(self, path, request):
        if path != "/v1/chat/completions":
            self.probes.append(request)
            return Answer(body=self.pages[path]) if path in self.pages else Answer(status=404)
        with self._lock:
            turn = len(self.requests)
            self.requests.append(request)
        if callable(self._replies):
            reply = self._replies(_prompt(request.body))
        else:
            reply = self._replies[min(turn, len(self._replies) - 1)]
        answer = Answer(reply) if isinstance(reply, str) else reply
        if answer.hang:
            self._closed.wait()
        return answer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(json.loads(sent or "{}"), headers)
        answer = self.server.script.answer(self.path, request)
        if answer.hang or answer.drop:
            return
        body = _body(answer, request.body) if answer.body is None else answer.body
        kind = "application/json"
        if answer.body is None and answer.status == 200 and request.body.get("stream"):
            body, kind = _stream(body, request.body), "text/event-stream"
        if isinstance(body, Iterator):
            usual, chunks = {"Content-Type": "text/event-stream"}, map(_encoded, body)
        else:
            chunks = [_encoded(body)]
            usual = {"Content-Type": kind, "Content-Length": len(chunks[0])}
        with contextlib.suppress(ConnectionError):  # the client may have left
            self.send_response(answer.status)
            for name, value in (usual | answer.headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)

    do_GET = do_HEAD = do_POST

    def log_message(self, *_):
        pass


def event(finish_reason=None, **delta):
    """One event of a streamed reply."""
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n"


def _stream(whole, request):
    """As OpenAI sends it: the role, the text in pieces, the finish, and the usage if asked for."""
    [choice] = whole["choices"]
    text = choice["message"]["content"] or ""
    events = [event(role="assistant", content="")]
    events += [event(content=text[at : at + 40]) for at in range(0, len(text), 40)]
    events.append(event(choice["finish_reason"]))
    if "usage" in whole and request.get("stream_options", {}).get("include_usage"):
        events.append(f"data: {json.dumps({'choices': [], 'usage': whole['usage']})}\n\n")
    return "".join(events) + "data: [DONE]\n\n"


def _encoded(body):
    if isinstance(body, bytes):
        return body
    return (body if isinstance(body, str) else json.dumps(body)).encode()


def _prompt(body):
    return "\n".join(turn["content"] for turn in body["messages"] if turn["role"] != "assistant")


def _body(answer, request):
    if answer.status != 200:
        return {"error": {"message": answer.text}}
    text, finish = answer.text, answer.finish_reason
    limit = request.get("max_tokens") or request.get("max_completion_tokens")
    if limit and len(text or "") > 4 * limit:
        text, finish = text[: 4 * limit], "length"
    read, written = (-(-len(part) // 4) for part in (_prompt(request), text or ""))
    counted = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    message = {"role": "assistant", "content": text}
    return {
        "id": "scripted",
        "object": "chat.completion",
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
    } | ({"usage": counted if answer.usage is True else answer.usage} if answer.usage else {})

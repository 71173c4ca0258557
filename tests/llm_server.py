"""A chat-completions server on loopback that follows a script and records what it is sent."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = object()


@dataclass
class Raw:
    status: int
    body: str = ""
    content_type: str = "application/json"
    location: str = ""
    headers: tuple = (("Retry-After-Ms", "1"),)


def completion(text, finish_reason="stop", prompt_tokens=0):
    choice = {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": text}}
    return Raw(
        200, json.dumps({"id": "1", "model": "m", "choices": [choice], "usage": {"prompt_tokens": prompt_tokens}})
    )


def failure(status, message, **fields):
    return Raw(status, json.dumps({"error": {"message": message, **fields}}))


class Server(ThreadingHTTPServer):
    request_queue_size = 64


class LLMServer:
    """`script` holds replies in order, and its last one repeats: text, a Raw, HANG, or a function of the request."""

    def __init__(self):
        self.script = ["0.4\t0.9\t0.2"]
        self.requests = []
        self.headers = []
        self.closing = threading.Event()
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                owner.requests.append(request)
                owner.headers.append({name.lower(): value for name, value in self.headers.items()})
                reply = owner.script.pop(0) if len(owner.script) > 1 else owner.script[0]
                reply = reply(request) if callable(reply) else reply
                if reply is HANG:
                    owner.closing.wait(60)
                    return
                reply = reply if isinstance(reply, Raw) else completion(reply)
                self.send_response(reply.status)
                self.send_header("Content-Type", reply.content_type)
                self.send_header("Content-Length", str(len(reply.body.encode())))
                for name, value in reply.headers:
                    self.send_header(name, value)
                if reply.location:
                    self.send_header("Location", reply.location)
                self.end_headers()
                self.wfile.write(reply.body.encode())

            def log_message(self, *_):
                pass

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

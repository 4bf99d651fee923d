"""What the loopback GitLab and GitHub share: a real bare repository served over HTTP, pages and faults."""

import base64
import itertools
import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode, urlsplit

from tests.support.gitlab_git import BareRepository

DEVELOPER = 30


@dataclass
class Fault:
    """Spoils the requests whose "METHOD path" matches. A status of None drops the connection."""

    pattern: str
    status: int | None = 500
    after_write: bool = False
    times: int = 1
    skip: int = 0
    body: dict | None = None
    headers: dict | None = None


class Loopback:
    path = "team/skills"

    def __init__(self, folder, handler):
        self.git = BareRepository(folder / "forge" / f"{self.path}.git")
        self.bare = self.git.path
        self.ids = itertools.count(100)
        self.merge_requests = {}
        self.faults, self.log = [], []  # the log holds ("METHOD path", status)
        self.lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self._server.forge = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def writes(self):
        return [line for line, status in self.log if not line.startswith("GET") and status < 300]

    def take_fault(self, line):
        for fault in self.faults:
            if fault.times and re.search(fault.pattern, line):
                if not fault.skip:
                    fault.times -= 1
                    return fault
                fault.skip -= 1
        return None


class Handler(BaseHTTPRequestHandler):
    """Each forge adds `call_api`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def serve(self):
        forge, url, body = self.server.forge, urlsplit(self.path), self.read_body()
        if not url.path.startswith("/api/"):
            self.serve_git(forge, url, body)
            return
        line = f"{self.command} {url.path}"
        with forge.lock:
            fault = forge.take_fault(line)
            if not fault or fault.after_write:
                status, data, headers = self.call_api(forge, url, body)
            if fault:
                status, data, headers = (
                    fault.status,
                    fault.body or {"message": f"{fault.status} Error"},
                    fault.headers or {},
                )
            forge.log.append((line, status or 599))
        if status is None:
            self.close_connection = True
        else:
            content = data if isinstance(data, bytes) else b"" if data is None else json.dumps(data).encode()
            self.send(status, content, headers | {"Content-Type": "application/json"})

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def paginate(self, items, address, query):
        page, size = int(query.get("page", 1)), min(int(query.get("per_page", 20)), 100)
        pages = max(1, -(-len(items) // size))
        headers = {"x-total": len(items), "x-total-pages": pages, "x-page": page, "x-per-page": size}
        headers |= {"x-next-page": page + 1 if page < pages else "", "x-prev-page": page - 1 or ""}
        if page < pages:
            headers["Link"] = f'<{address}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        shown = items[(page - 1) * size : page * size]
        return [item if isinstance(item, dict) else item.json() for item in shown], headers

    def serve_git(self, forge, url, body):
        password = (
            base64.b64decode(self.headers.get("Authorization", " ").split(" ")[1]).decode().split(":")[-1]
        )
        if not any(user.token == password and user.access >= DEVELOPER for user in forge.users):
            self.send(401, b"", {"WWW-Authenticate": 'Basic realm="git"'})
            return
        output = forge.git.git(
            "http-backend",
            stdin=body,
            GIT_PROJECT_ROOT=str(forge.bare.parents[1]),
            GIT_HTTP_EXPORT_ALL="1",
            GIT_PROTOCOL=self.headers.get("Git-Protocol", ""),
            REMOTE_USER="user",
            REQUEST_METHOD=self.command,
            PATH_INFO=url.path,
            QUERY_STRING=url.query,
            CONTENT_TYPE=self.headers.get("Content-Type", ""),
            HTTP_CONTENT_ENCODING=self.headers.get("Content-Encoding", ""),
        )
        head, _, content = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        self.send(int(headers.pop("Status", "200")[:3]), content, headers)

    def send(self, status, content, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

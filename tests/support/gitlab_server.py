"""A loopback GitLab with one project, backed by a real bare repository that it also serves over HTTP.

with GitLab(tmp_path) as gitlab:
    repo.git("push", gitlab.bare, "main", "feature")
    request = gitlab.open("feature")
    repo.aeval("post", env=request.variables())
"""

import base64
import itertools
import json
import re
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.gitlab_git import BareRepository
from tests.support.gitlab_merge_request import MergeRequest, Refusal

DEVELOPER = 30


@dataclass
class User:
    id: int
    username: str
    access: int = DEVELOPER
    scopes: tuple = ("api",)

    @property
    def token(self):
        return f"token-of-{self.username}"

    def json(self):
        links = dict.fromkeys(("public_email", "avatar_url", "web_url"))
        names = {"id": self.id, "username": self.username, "name": self.username}
        return names | links | {"state": "active", "locked": False}


@dataclass
class Fault:
    """Spoils the requests whose "METHOD path" matches. A status of None drops the connection."""

    pattern: str
    status: int | None = 500
    after_write: bool = False
    times: int = 1
    skip: int = 0


class GitLab:
    project_id = 7
    path = "team/skills"

    def __init__(self, folder):
        self.git = BareRepository(folder / "gitlab" / f"{self.path}.git")
        self.bare = self.git.path
        self.bot, self.reviewer, self.reporter = (
            User(1, "aeval-bot"),
            User(2, "reviewer"),
            User(3, "reporter", 20),
        )
        self.users = [self.bot, self.reviewer, self.reporter]
        self.ids = itertools.count(100)
        self.merge_requests = {}
        self.pipelines_must_succeed = False
        self.faults, self.log = [], []  # the log holds ("METHOD path", status)
        self.note_limit, self._recent_notes = None, []  # (notes, seconds)
        self.lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.gitlab = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def open(self, source, target="main"):
        iid = len(self.merge_requests) + 1
        self.merge_requests[iid] = MergeRequest(self, iid, source, target)
        return self.merge_requests[iid]

    def variables(self, token=True):
        job = next(self.ids)
        return ({"GITLAB_TOKEN": self.bot.token} if token else {}) | {
            "CI": "true",
            "GITLAB_CI": "true",
            "CI_SERVER_URL": self.url,
            "CI_API_V4_URL": f"{self.url}/api/v4",
            "CI_PROJECT_ID": str(self.project_id),
            "CI_PROJECT_PATH": self.path,
            "CI_DEFAULT_BRANCH": "main",
            "CI_PIPELINE_ID": str(job),
            "CI_JOB_URL": f"{self.url}/{self.path}/-/jobs/{job}",
        }

    def default_branch_variables(self):
        commit = {"CI_COMMIT_BRANCH": "main", "CI_COMMIT_SHA": self.git.tip("main")}
        return self.variables() | commit | {"CI_PIPELINE_SOURCE": "push"}

    @property
    def writes(self):
        return [line for line, status in self.log if not line.startswith("GET") and status < 300]

    def count_note(self):
        if not self.note_limit:
            return
        limit, seconds = self.note_limit
        self._recent_notes = [at for at in self._recent_notes if at > time.monotonic() - seconds]
        if len(self._recent_notes) >= limit:
            raise Refusal(429, {"error": "This endpoint has been requested too many times. Try again later."})
        self._recent_notes.append(time.monotonic())

    def route(self, user, method, parts, data):
        match method, parts:
            case "GET", ["user"]:
                return user.json() | {"bot": user is self.bot}
            case "GET", ["personal_access_tokens", "self"]:
                return {"id": user.id, "scopes": list(user.scopes), "active": True, "expires_at": None}
            case "PUT", ["suggestions", "batch_apply"]:
                return self.apply(user, data["ids"])
            case "PUT", ["suggestions", number, "apply"]:
                return self.apply(user, [int(number)])[0]
            case _, ["projects", name, *rest] if name in (
                str(self.project_id),
                self.path.replace("/", "%2F"),
            ):
                return self.route_project(user, method, rest, data)
        raise Refusal(404, "404 Not Found")

    def route_project(self, user, method, parts, data):
        match method, parts:
            case "GET", []:
                return {
                    "id": self.project_id,
                    "path_with_namespace": self.path,
                    "default_branch": "main",
                    "http_url_to_repo": f"{self.url}/{self.path}.git",
                    "only_allow_merge_if_pipeline_succeeds": self.pipelines_must_succeed,
                    "permissions": {"project_access": {"access_level": user.access}, "group_access": None},
                }
            case "GET", ["merge_requests"]:
                return [
                    each.json()
                    for each in reversed(self.merge_requests.values())
                    if data.get("state", each.state) == each.state
                    and data.get("target_branch", each.target) == each.target
                    and each.updated >= data.get("updated_after", "")
                ]
            case _, ["merge_requests", iid, *rest]:
                return self.route_request(user, method, self.merge_requests[int(iid)], rest, data)
        raise Refusal(404, "404 Not Found")

    def route_request(self, user, method, request, parts, data):
        request.refresh()
        if method == "POST":
            self.count_note()
        match method, parts:
            case "GET", []:
                return request.json()
            case "GET", ["versions"]:
                return request.versions
            case "GET", ["discussions"]:
                return list(request.discussions.values())
            case "GET", ["discussions", name]:
                return request.discussions[name].json()
            case "POST", ["discussions"]:
                return request.start(user, data["body"], data.get("position")).json()
            case "POST", ["discussions", name, "notes"]:
                return request.answer(name, user, data["body"]).json()
            case "PUT", ["discussions", name] if not request.discussions[name].individual:
                if user.access < DEVELOPER:
                    raise Refusal(403, "403 Forbidden")
                request.discussions[name].resolved_by = user if data["resolved"] in (True, "true") else None
                return request.discussions[name].json()
            case "GET", ["notes"]:
                return list(reversed(request.notes.values()))
            case "POST", ["notes"]:
                return request.start(user, data["body"], individual=True).notes[0].json()
            case "PUT", ["notes", number]:
                note = request.notes[int(number)]
                if note.author is not user:
                    raise Refusal(403, "403 Forbidden")
                note.write(request.accept(data["body"]))
                return note.json()
            case "DELETE", ["notes", number] if request.notes[int(number)].author is user:
                note = request.notes[int(number)]
                note.discussion.notes.remove(note)
                if not note.discussion.notes:
                    del request.discussions[note.discussion.id]
                return {}
            case "GET", ["notes", number, "award_emoji"]:
                return request.notes[int(number)].emoji
        raise Refusal(404, "404 Not Found")

    def apply(self, user, ids):
        for request in self.merge_requests.values():
            request.refresh()
        notes = [note for request in self.merge_requests.values() for note in request.notes.values()]
        found = [suggestion for note in notes for suggestion in note.suggestions if suggestion.id in ids]
        if len(found) < len(ids):
            raise Refusal(404, "Suggestions are not applicable as one or more suggestions were not found.")
        if user.access < DEVELOPER:
            raise Refusal(403, "403 Forbidden")
        return found[0].note.request.apply_suggestions(found)

    def take_fault(self, line):
        for fault in self.faults:
            if fault.times and re.search(fault.pattern, line):
                if not fault.skip:
                    fault.times -= 1
                    return fault
                fault.skip -= 1
        return None


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def serve(self):
        gitlab, url, body = self.server.gitlab, urlsplit(self.path), self.read_body()
        if not url.path.startswith("/api/v4/"):
            self.serve_git(gitlab, url, body)
            return
        line = f"{self.command} {url.path}"
        with gitlab.lock:
            fault = gitlab.take_fault(line)
            if not fault or fault.after_write:
                status, data, headers = self.call_api(gitlab, url, body)
            if fault:
                status, data, headers = fault.status, {"message": f"{fault.status} Error"}, {}
            gitlab.log.append((line, status or 599))
        if status is None:
            self.close_connection = True
        else:
            self.send(status, json.dumps(data).encode(), headers | {"Content-Type": "application/json"})

    do_GET = do_POST = do_PUT = do_DELETE = serve

    def read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def call_api(self, gitlab, url, body):
        query = dict(parse_qsl(url.query))
        user = next((user for user in gitlab.users if user.token == self.headers.get("PRIVATE-TOKEN")), None)
        try:
            if not user:
                raise Refusal(401, "401 Unauthorized")
            if self.command != "GET" and "api" not in user.scopes:
                raise Refusal(403, error="insufficient_scope")
            data = gitlab.route(user, self.command, url.path.split("/")[3:], query | json.loads(body or "{}"))
        except Refusal as refusal:
            return refusal.status, refusal.body, {}
        except KeyError:
            return 404, {"message": "404 Not found"}, {}
        if self.command == "GET" and isinstance(data, list):
            return 200, *self.paginate(data, f"{gitlab.url}{url.path}", query)
        return 201 if self.command == "POST" else 200, data, {}

    def paginate(self, items, address, query):
        page, size = int(query.get("page", 1)), min(int(query.get("per_page", 20)), 100)
        pages = max(1, -(-len(items) // size))
        headers = {"x-total": len(items), "x-total-pages": pages, "x-page": page, "x-per-page": size}
        headers |= {"x-next-page": page + 1 if page < pages else "", "x-prev-page": page - 1 or ""}
        if page < pages:
            headers["Link"] = f'<{address}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        shown = items[(page - 1) * size : page * size]
        return [item if isinstance(item, dict) else item.json() for item in shown], headers

    def serve_git(self, gitlab, url, body):
        password = (
            base64.b64decode(self.headers.get("Authorization", " ").split(" ")[1]).decode().split(":")[-1]
        )
        if not any(user.token == password and user.access >= DEVELOPER for user in gitlab.users):
            self.send(401, b"", {"WWW-Authenticate": 'Basic realm="GitLab"'})
            return
        output = gitlab.git.git(
            "http-backend",
            stdin=body,
            GIT_PROJECT_ROOT=str(gitlab.bare.parents[1]),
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

"""A loopback GitLab with one project, backed by a real bare repository that it also serves over HTTP.

with GitLab(tmp_path) as gitlab:
    repo.git("push", gitlab.bare, "main", "feature")
    request = gitlab.open("feature")
    repo.aeval("post", env=request.variables())
"""

import json
import time
from dataclasses import dataclass
from urllib.parse import parse_qsl

from tests.support import loopback_forge
from tests.support.gitlab_merge_request import MergeRequest, Refusal
from tests.support.loopback_forge import DEVELOPER, Loopback
from tests.support.loopback_forge import Fault as Fault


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


class GitLab(Loopback):
    project_id = 7

    def __init__(self, folder):
        super().__init__(folder, Handler)
        self.bot, self.reviewer, self.reporter = (
            User(1, "aeval-bot"),
            User(2, "reviewer"),
            User(3, "reporter", 20),
        )
        self.users = [self.bot, self.reviewer, self.reporter]
        self.pipelines_must_succeed = False
        self.note_limit, self._recent_notes = None, []  # (notes, seconds)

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


class Handler(loopback_forge.Handler):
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

"""A loopback GitHub with one repository, used as the loopback GitLab is.

With `.ci/install-github` run, `strict` holds every request and answer to GitHub's published schemas.
"""

import base64
import json
import time
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote

import graphql

from tests.support import github_schemas, loopback_forge
from tests.support.github_pull_request import Comment, PullRequest, unprocessable
from tests.support.gitlab_merge_request import Refusal

FORBIDDEN = "Resource not accessible by integration"


@dataclass
class User:
    id: int
    login: str
    access: int = loopback_forge.DEVELOPER
    permissions: tuple = ("contents", "pull-requests")  # those that it may write

    @property
    def token(self):
        return f"token-of-{self.login.removesuffix('[bot]')}"

    def json(self):
        return {"id": self.id, "login": self.login, "type": "Bot" if "[" in self.login else "User"}


class Handler(loopback_forge.Handler):
    def call_api(self, github, url, body):
        query, data = dict(parse_qsl(url.query)), json.loads(body or "{}")
        user = next((u for u in github.users if f"Bearer {u.token}" == self.headers["Authorization"]), None)
        path = url.path.removeprefix("/api/v3")
        try:
            if not user:
                raise Refusal(401, "Bad credentials")
            if path == "/api/graphql":
                return 200, github.graphql(user, data), {}
            if self.command != "GET" and "pull-requests" not in user.permissions:
                raise Refusal(403, FORBIDDEN)
            if self.command == "POST" and (wait := github.count_write()):
                return 403, {"message": "You have exceeded a secondary rate limit."}, {"Retry-After": wait}
            if not path.startswith(prefix := f"/repos/{github.path}"):
                raise KeyError(path)
            answer = github.route(user, self.command, path.removeprefix(prefix).split("/")[1:], query | data)
        except Refusal as refusal:
            return refusal.status, refusal.body, {}
        except KeyError:
            return 404, {"message": "Not Found"}, {}
        headers = {}
        if isinstance(answer, list):
            answer, headers = self.paginate(answer, f"{github.url}{url.path}", {"per_page": 30} | query)
        status = 200 if self.command != "POST" or path.endswith("/reviews") else 201
        status = 204 if answer is None else status
        if github.strict:
            github.violations += github_schemas.violations(self.command, path, query, data, status, answer)
        return status, answer, headers


class GitHub(loopback_forge.Loopback):
    def __init__(self, folder, strict=False):
        super().__init__(folder, Handler)
        self.folder, self.strict = folder, strict
        self.bot, self.reviewer = User(1, "github-actions[bot]"), User(2, "reviewer")
        self.reporter = User(3, "stranger", 0, ())
        self.users = [self.bot, self.reviewer, self.reporter]
        self.violations, self.required_checks, self.rulesets = [], [], False
        self.write_limit, self._recent_writes = None, []  # (requests, seconds)

    def __exit__(self, *_):
        super().__exit__()
        assert not self.violations, self.violations

    def open(self, source, target="main"):
        number = len(self.merge_requests) + 1
        self.merge_requests[number] = PullRequest(self, number, source, target)
        return self.merge_requests[number]

    def repository(self, fork=False):
        name = "stranger/skills" if fork else self.path
        return {"id": 7 + fork, "full_name": name, "default_branch": "main"}

    def variables(self, token=True, event_name="push", event=None, ref="refs/heads/main", commit=None):
        run = next(self.ids)
        file = self.folder / f"event-{run}.json"
        file.write_text(json.dumps({"repository": self.repository()} | (event or {})))
        return ({"GITHUB_TOKEN": self.bot.token} if token else {}) | {
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_API_URL": f"{self.url}/api/v3",
            "GITHUB_REPOSITORY": self.path,
            "GITHUB_RUN_ID": str(run),
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_EVENT_PATH": str(file),
            "GITHUB_REF": ref,
            "GITHUB_SHA": commit or self.git.tip("main"),
            "GITHUB_STEP_SUMMARY": str(self.folder / f"summary-{run}.md"),
        }

    default_branch_variables = variables

    @property
    def writes(self):
        return [line for line in super().writes if not line.endswith("/graphql")]

    def count_write(self):
        """Seconds to wait, if this request is over the limit."""
        if not self.write_limit:
            return 0
        limit, seconds = self.write_limit
        self._recent_writes = [at for at in self._recent_writes if at > time.monotonic() - seconds]
        if len(self._recent_writes) >= limit:
            return seconds
        self._recent_writes.append(time.monotonic())
        return 0

    def route(self, user, method, parts, data):
        for pull in self.merge_requests.values():
            pull.refresh()
        checks = {"required_status_checks": [{"context": name} for name in self.required_checks]}
        match method, parts:
            case "GET", []:
                return self.repository() | {"permissions": {"push": bool(user.access)}}
            case "GET", ["rules", "branches", _]:
                return [{"type": "required_status_checks", "parameters": checks}] * self.rulesets
            case "GET", ["branches", _]:
                contexts = [] if self.rulesets else self.required_checks
                return {"protection": {"required_status_checks": {"contexts": contexts}}}
            case "GET", ["collaborators", login, "permission"]:
                found = {each.login: each for each in self.users if "[" not in each.login}[unquote(login)]
                return {"permission": "write" if found.access else "read"}
            case "GET", ["compare", both]:
                return {"merge_base_commit": {"sha": self.git.say("merge-base", *both.split("..."))}}
            case "GET", ["contents", *path]:
                if not self.git.say("ls-tree", data["ref"], "--", f":(literal){unquote('/'.join(path))}"):
                    raise KeyError(path)
                return self.git.read(data["ref"], unquote("/".join(path)))
            case "GET", ["pulls"]:
                return [
                    pull.json()
                    for pull in self.merge_requests.values()
                    if pull.state == data["state"]
                    and data["head"] == f"{'stranger' if pull.fork else 'team'}:{pull.source}"
                ]
            case _, ["pulls" | "issues" as kind, "comments", number, *rest]:
                notes = (note for pull in self.merge_requests.values() for note in pull.notes.values())
                comment = {note.id: note for note in notes if bool(note.thread) == (kind == "pulls")}
                return self.route_comment(method, comment[int(number)], rest, data)
            case _, ["pulls" | "issues" as kind, number, *rest]:
                return self.route_pull(user, method, self.merge_requests[int(number)], [kind, *rest], data)
        raise KeyError(parts)

    def route_comment(self, method, comment, parts, data):
        match method, parts:
            case "GET", ["reactions"]:
                return [{"content": content, "user": user.json()} for content, user in comment.reactions]
            case "PATCH", []:
                comment.write(data["body"])
                return comment.json()
            case "DELETE", []:
                (comment.thread.comments if comment.thread else comment.pull.plain).remove(comment)
                if comment.thread and not comment.thread.comments:
                    del comment.pull.discussions[comment.thread.id]
                return None
        raise KeyError(parts)

    def route_pull(self, user, method, pull, parts, data):
        match method, parts:
            case "GET", ["pulls"]:
                return pull.json()
            case "GET", ["pulls", "files"]:
                return pull.files()[:3000]
            case "GET", ["pulls", "comments"]:
                return [note for _, note in sorted(pull.notes.items()) if note.thread]
            case "GET", ["issues", "comments"]:
                return list(pull.plain)
            case "POST", ["issues", "comments"]:
                pull.plain.append(Comment(pull, user, data["body"]))
                return pull.plain[-1].json()
            case "POST", ["pulls", "comments"]:
                return pull.review(user, data["commit_id"], [data])[0].comments[0].json()
            case "POST", ["pulls", "comments", number, "replies"]:
                first = pull.notes[int(number)]
                if first is not first.thread.comments[0]:
                    raise unprocessable("Replies to replies are not supported")
                return pull.answer(first.thread, user, data["body"]).json()
            case "POST", ["pulls", "reviews"]:
                assert data["event"] == "COMMENT", "any other review stays pending, or votes"
                if not data.get("body") or any("subject_type" in each for each in data["comments"]):
                    raise unprocessable("A review needs a body, and its comments need lines")
                pull.accept(data["body"])
                return {"id": pull.review(user, data["commit_id"], data["comments"])[0].review}
        raise KeyError(parts)

    def graphql(self, user, request):
        def resolving(by):
            def mutate(_, input):
                if user.permissions != User.permissions:
                    raise graphql.GraphQLError(FORBIDDEN)
                threads = {k: v for pull in self.merge_requests.values() for k, v in pull.discussions.items()}
                threads[input["threadId"]].resolved_by = by
                self.log.append(("MUTATE thread", 200))
                return {"thread": {"isResolved": bool(by)}}

            return mutate

        pulls = {number: _pull_node(pull) for number, pull in reversed(self.merge_requests.items())}
        closed = [node for number, node in pulls.items() if self.merge_requests[number].state != "open"]
        repository = {"pullRequest": lambda _, number: pulls[number], "pullRequests": _connection(closed)}
        root = {
            "viewer": {"login": user.login},
            "repository": lambda _, owner, name, **__: {self.path: repository}[f"{owner}/{name}"],
            "resolveReviewThread": resolving(user),
            "unresolveReviewThread": resolving(None),
        }
        schema = github_schemas.graphql_schema(self.strict)
        done = graphql.graphql_sync(schema, request["query"], root, variable_values=request["variables"])
        errors = [
            {"type": "FORBIDDEN", "message": e.message} for e in done.errors or [] if e.message == FORBIDDEN
        ]
        self.violations += [error.message for error in done.errors or [] if error.message != FORBIDDEN]
        return {"data": done.data} | ({"errors": errors} if errors else {})


def _connection(nodes):
    def page(_, first, after=None, **__):
        assert first <= 100
        start = int(base64.b64decode(after or "") or 0)
        end = base64.b64encode(str(start + first).encode()).decode()
        info = {"hasNextPage": start + first < len(nodes), "endCursor": end}
        return {"nodes": nodes[start : start + first], "pageInfo": info}

    return page


def _pull_node(pull):
    pull.refresh()
    threads = [
        {
            "id": thread.id,
            "isResolved": bool(thread.resolved_by),
            "isOutdated": thread.outdated,
            "resolvedBy": thread.resolved_by and {"login": thread.resolved_by.login},
            "comments": _connection([{"fullDatabaseId": str(each.id)} for each in thread.comments]),
        }
        for thread in pull.discussions.values()
    ]
    # Here a bot's name has no suffix.
    authors = (
        {"__typename": u.json()["type"], "login": u.login.removesuffix("[bot]")} for u, _ in pull.reviews
    )
    return {
        "number": pull.iid,
        "updatedAt": pull.updated,
        "isCrossRepository": pull.fork,
        "headRefOid": pull.sha,
        "mergeCommit": pull.merge_commit and {"oid": pull.merge_commit},
        "reviews": _connection([{"author": author} for author in authors]),
        "reviewThreads": _connection(threads),
    }

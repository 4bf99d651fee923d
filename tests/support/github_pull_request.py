"""A pull request of the loopback GitHub: hunks, review threads, suggestions and reactions."""

import json
import re

from tests.support.gitlab_merge_request import MARKDOWN, Refusal, find_references, now, split_lines


def unprocessable(error):
    return Refusal(422, message="Unprocessable Entity", errors=[error])


class Comment:
    def __init__(self, pull, author, body, thread=None):
        self.pull, self.author, self.thread = pull, author, thread
        self.id, self.reactions = next(pull.github.ids), []
        self.write(body)

    def write(self, body):
        self.body = self.pull.accept(body)

    @property
    def suggestions(self):
        fences = (token for token in MARKDOWN.parse(self.body) if token.type == "fence")
        on_lines = self.thread and self.thread.lines
        return [fence.content for fence in fences if on_lines and fence.info.strip() == "suggestion"]

    def json(self):
        kinds = [content for content, _ in self.reactions]
        counts = ("+1", "-1", "laugh", "confused", "heart", "hooray", "eyes", "rocket")
        data = {
            "id": self.id,
            "node_id": f"C_{self.id}",
            "body": self.body,
            "user": self.author.json(),
            "reactions": {"total_count": len(kinds)} | {k: kinds.count(k) for k in counts},
        }
        if not (thread := self.thread):
            return data
        (first, last), (was_first, was_last) = thread.lines or (1, 1), thread.original_lines or (1, 1)
        data |= {} if thread.comments[0] is self else {"in_reply_to_id": thread.comments[0].id}
        return data | {
            "pull_request_review_id": thread.review,
            "path": thread.path,
            "subject_type": "line" if thread.lines else "file",
            "commit_id": thread.commit,
            "original_commit_id": thread.original_commit,
            "side": "RIGHT",
            "line": None if thread.outdated else last,
            "start_line": None if thread.outdated or first == last else first,
            "original_line": was_last,
            "original_start_line": None if was_first == was_last else was_first,
        }


class Thread:
    def __init__(self, pull, review, commit, path, lines):
        self.pull, self.review, self.path = pull, review, path
        self.id = f"PRRT_{next(pull.github.ids)}"
        self.commit = self.original_commit = commit
        self.lines = self.original_lines = lines
        self.comments, self.resolved_by, self.outdated = [], None, False

    def follow(self, head):
        """Moves to a new head, or is outdated if that changed one of its lines."""
        git = self.pull.git
        if self.lines and not self.outdated and self.path in git.files(self.commit, head):
            moved = dict(git.lines(self.commit, head, self.path, self.path))
            lines = [moved.get(line) for line in range(self.lines[0], self.lines[1] + 1)]
            self.outdated = None in lines or lines[-1] - lines[0] != len(lines) - 1
            self.lines = self.lines if self.outdated else (lines[0], lines[-1])
        if not self.outdated:
            self.commit = head

    def json(self):
        """In the shape of the loopback GitLab's discussions, so that the same tests read both."""
        notes = [
            {
                "body": comment.body,
                "position": {"new_path": self.path, "new_line": self.lines and self.lines[1]},
                "suggestions": [
                    {"appliable": not self.outdated, "applied": comment in self.pull.applied}
                    for _ in comment.suggestions
                ],
            }
            for comment in self.comments
        ]
        return {"id": self.id, "resolved": bool(self.resolved_by), "lines": self.lines, "notes": notes}


class PullRequest:
    def __init__(self, github, number, source, target):
        self.github, self.git, self.iid, self.source, self.target = github, github.git, number, source, target
        self.state, self.updated, self.merge_commit, self.fork = "open", now(), None, False
        self.plain, self.discussions, self.reviews, self.applied = [], {}, [], set()
        self.commands, self.references = [], []  # GitHub runs no command; whom the comments pinged
        self.sha, self.too_large = None, set()
        self.refresh()

    def refresh(self):
        """Notices a push."""
        if self.state == "open" and self.sha != (head := self.git.tip(self.source)):
            self.sha, self.start_sha = head, self.git.tip(self.target)
            self.base = self.git.say("merge-base", self.start_sha, head)
            self.git.git("update-ref", f"refs/pull/{self.iid}/head", head)
            self._files = None
            for thread in self.discussions.values():
                thread.follow(head)

    def files(self):
        if self._files is None:
            diff = ("diff", "-M50%", self.base, self.sha)
            fields = iter(self.git.git(*diff, "--name-status", "-z").decode().split("\0")[:-1])
            patches = re.split(r"(?m)^diff --git ", self.git.git(*diff).decode(errors="replace"))[1:]
            self._files = []
            for status, patch in zip(fields, patches, strict=True):
                path = [next(fields) for _ in range(1 + status.startswith("R"))][-1]
                kind = {"A": "added", "D": "removed", "R": "renamed"}.get(status[0], "modified")
                file = {"filename": path, "status": kind}
                hunks = patch.partition("\n@@ ")[2].removesuffix("\n")
                self._files.append(
                    file | ({"patch": f"@@ {hunks}"} if hunks and path not in self.too_large else {})
                )
        return self._files

    def json(self):
        def side(ref, sha, fork):
            return {"ref": ref, "sha": sha, "repo": self.github.repository(fork)}

        return {
            "number": self.iid,
            "state": self.state,
            "head": side(self.source, self.sha, self.fork),
            "base": side(self.target, self.start_sha, False),
        }

    @property
    def notes(self):
        in_threads = (comment for thread in self.discussions.values() for comment in thread.comments)
        return {comment.id: comment for comment in (*self.plain, *in_threads)}

    def accept(self, body):
        if len(body) > 65_536:
            raise unprocessable("Body is too long (maximum is 65536 characters)")
        self.references += find_references(body)
        self.updated = now()
        return body

    def place(self, comment):
        """Only lines inside one hunk are accepted, and only a changed file."""
        file = next((file for file in self.files() if file["filename"] == comment["path"]), None)
        if not file:
            raise unprocessable("Path could not be resolved")
        if comment.get("subject_type") == "file":
            return file["filename"], None
        hunk_of, line, hunk = {}, 0, 0
        for text in file.get("patch", "").split("\n"):
            if text.startswith("@@"):
                line, hunk = int(re.match(r"@@ \S+ \+(\d+)", text)[1]), hunk + 1
            elif text.startswith(("+", " ")):
                hunk_of[line], line = hunk, line + 1
        first, last = comment.get("start_line", comment.get("line")), comment.get("line")
        if last not in hunk_of or comment.get("side") != "RIGHT":
            raise unprocessable("Pull request review thread line must be part of the diff")
        if "start_line" in comment and (first >= last or comment.get("start_side") != "RIGHT"):
            raise unprocessable("Pull request review thread start line must precede the end line")
        if hunk_of.get(first) != hunk_of[last]:
            raise unprocessable(
                "Pull request review thread start line must be part of the same hunk as the line"
            )
        return file["filename"], (first, last)

    def review(self, author, commit, comments):
        """All or nothing."""
        assert commit == self.sha
        places = [self.place(comment) for comment in comments]
        number, threads = next(self.github.ids), []
        for comment, (path, lines) in zip(comments, places, strict=True):
            threads.append(thread := Thread(self, number, commit, path, lines))
            thread.comments.append(Comment(self, author, comment["body"], thread))
        self.discussions |= {thread.id: thread for thread in threads}
        self.reviews.append((author, len(threads)))
        return threads

    def answer(self, thread, author, body):
        thread.comments.append(Comment(self, author, body, thread))
        return thread.comments[-1]

    # What a test does and sees, as a reviewer in the browser would.

    @property
    def head(self):
        self.refresh()
        return self.sha

    @property
    def threads(self):
        self.refresh()
        return [thread.json() for thread in self.discussions.values()]

    @property
    def summary(self):
        (body,) = [comment.body for comment in self.plain if comment.author is self.github.bot]
        return body

    def start(self, author, body):
        comment = {"path": self.files()[0]["filename"], "subject_type": "file", "body": body}
        return self.review(author, self.head, [comment])[0]

    def apply(self, *threads, resolve=True):
        """Commits the newest suggestion of each thread, as one batch. Each replaces its thread's lines."""
        self.refresh()
        files, lowest = {}, {}
        for thread in sorted((self.discussions[each["id"]] for each in threads), key=lambda t: -t.lines[0]):
            first, last = thread.lines
            assert not thread.outdated and last < lowest.get(thread.path, last + 1)
            lowest[thread.path] = first
            comment = [comment for comment in thread.comments if comment.suggestions][-1]
            lines = files.setdefault(thread.path, split_lines(self.git.read(self.sha, thread.path)))
            text = comment.suggestions[-1]
            lines[first - 1 : last] = [text if lines[last - 1].endswith("\n") else text.removesuffix("\n")]
            self.applied.add(comment)
            thread.resolved_by = self.github.reviewer if resolve else thread.resolved_by
        contents = {path: "".join(lines).encode() for path, lines in files.items()}
        self.git.commit(self.source, contents, "Apply suggestions from code review")
        self.refresh()

    def resolve(self, thread, resolved=True):
        self.discussions[thread["id"]].resolved_by = self.github.reviewer if resolved else None

    def reply(self, thread, body):
        self.answer(self.discussions[thread["id"]], self.github.reviewer, body)

    def react(self, thread, name, user=None):
        content = {"thumbsup": "+1", "thumbsdown": "-1"}[name]
        self.discussions[thread["id"]].comments[0].reactions.append((content, user or self.github.reviewer))

    def merge(self):
        self.merge_commit = self.git.merge_commit(self.git.tip(self.target), self.head)
        self.git.git("update-ref", f"refs/heads/{self.target}", self.merge_commit)
        self.state, self.updated = "closed", now()

    def variables(self, merged_result=False, token=True):
        """Those of its `pull_request` run. The merge commit is at `refs/pull/N/merge`."""
        commit = self.head
        if merged_result:
            commit = self.git.merge_commit(self.git.tip(self.target), commit)
            self.git.git("update-ref", f"refs/pull/{self.iid}/merge", commit)
        event = {"number": self.iid, "pull_request": self.json()}
        return self.github.variables(token, "pull_request", event, f"refs/pull/{self.iid}/merge", commit)

    def relayed_variables(self, **changed):
        """Those of the `workflow_run` job that follows. As for any fork, it lists no pull request."""
        run = {
            "id": next(self.github.ids),
            "event": "pull_request",
            "conclusion": "failure",
            "head_sha": self.head,
            "head_branch": self.source,
            "head_repository": self.github.repository(self.fork),
            "pull_requests": [],
        }
        return self.github.variables(event_name="workflow_run", event={"workflow_run": run | changed})


def event_of(variables):
    with open(variables["GITHUB_EVENT_PATH"]) as file:
        return json.load(file)

"""A checkout with its forge, for the tests of `aeval post`."""

from aeval import store
from aeval.patches import make_patch
from aeval.records.skill import File
from tests.support.results import MANIFEST, invoke, result


class Project:
    """A checkout, its forge and one merge request, with results made by hand."""

    def __init__(self, repo, forge):
        self.repo, self.forge = repo, forge
        self.gitlab = forge  # as the tests that began on GitLab call it
        repo.git("remote", "add", "origin", str(forge.bare))

    @staticmethod
    def text(count=30, **changed):
        """Numbered lines, but for those given as `_7="text"`."""
        return "".join(changed.get(f"_{number}", f"line {number}") + "\n" for number in range(1, count + 1))

    def open(self, base=None, head=None):
        self.repo.write({MANIFEST: self.text(), "README.md": "about\n"} | (base or {})).commit()
        self.repo.git("checkout", "-q", "-b", "feature")
        self.repo.write({MANIFEST: self.text(_10="broken")} if head is None else head).commit()
        self.repo.git("push", "-q", "origin", "main", "feature")
        self.request = self.forge.open("feature")
        self.pipeline = {}
        return self.request

    def push(self, files=None):
        self.repo.write(files or {}).commit()
        self.repo.git("push", "-q", "origin", "feature")

    def pull(self):
        self.repo.git("pull", "-q", "--ff-only", "origin", "feature")

    def patch(self, old, new, path=MANIFEST, executable=False):
        data = (self.repo.root / path).read_bytes()
        assert old.encode() in data
        after = File(data.replace(old.encode(), new.encode()), executable)
        return make_patch({path: File(data)}, {path: after}, ".")

    def save(self, *skills, **fields):
        store.save(result(*skills, **{"head": self.request.head} | fields), self.repo.root / ".aeval")

    def run_post(self, *arguments, env=None):
        """Again on the same head, it is a retried job."""
        variables = self.pipeline.setdefault(self.request.head, self.request.variables())
        return invoke(self.repo.root, "post", *arguments, env=env or variables)

    def post(self, *skills, **fields):
        self.save(*skills, **fields)
        code, output = self.run_post()
        assert code == 0, output
        assert "Warning" not in output
        return self.request.threads

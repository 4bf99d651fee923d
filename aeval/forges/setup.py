"""`aeval init` without a path: writes the forge's CI files and `aeval.yaml`. It overwrites nothing."""

import json
import os
from collections.abc import Callable, Iterator
from importlib import metadata, resources
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from aeval.config.ci import ForgeName
from aeval.config.file import CONFIG_FILES
from aeval.git import Git
from aeval.writing import write_files

TEMPLATE = ".gitlab/aeval.gitlab-ci.yml"
PIPELINE = ".gitlab-ci.yml"
ACTION = ".github/actions/aeval/action.yml"

_REACHABLE = "to a git URL or wheel of aeval that your runners can reach."
_WORKFLOW = """\
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never  # that branch has its merge request's pipeline
    - when: always
"""


def write_ci(root: Path, forge: ForgeName) -> list[str]:
    """Returns what it did and what is left for the user, to be printed."""
    config = next((name for name in CONFIG_FILES if (root / name).exists()), CONFIG_FILES[0])
    write = _write_workflows if forge == "github" else _write_pipeline
    new: dict[str, bytes] = {}

    def add(name: str, text: str) -> str:
        if os.path.lexists(root / name):
            return f"Kept your {name}."
        new[name] = text.encode()
        return f"Wrote {name}."

    lines = [add(config, _template("aeval.yaml")), *write(root, add, *installed_from(root))]
    write_files(root, new)
    return lines


def _write_pipeline(root: Path, add: Callable[[str, str], str], source: str, portable: bool) -> Iterator[str]:
    include = f"include:\n  - local: {TEMPLATE}\n\nvariables:\n  AEVAL_SOURCE: {json.dumps(source)}\n"
    pipeline = root / PIPELINE
    included = pipeline.is_file() and b"aeval.gitlab-ci.yml" in pipeline.read_bytes()
    yield add(TEMPLATE, _template("aeval.gitlab-ci.yml"))
    if pipeline.exists() and not included:
        yield f"Kept your {PIPELINE}. Add this to it:\n\n{include}"
        yield f"If it has no merge request pipelines yet, add this too:\n\n{_WORKFLOW}"
    else:
        yield add(PIPELINE, f"{include}\n{_WORKFLOW}")
    if not portable and not included:
        yield f"Set AEVAL_SOURCE in {PIPELINE} {_REACHABLE}"
    yield 'In GitLab, turn on "Pipelines must succeed" under Settings > Merge requests.'
    yield (
        "For threads and one-click fixes, add a masked CI/CD variable GITLAB_TOKEN (scope `api`, role "
        "Developer), limited to the environment `aeval`."
    )


def _write_workflows(
    root: Path, add: Callable[[str, str], str], source: str, portable: bool
) -> Iterator[str]:
    kept = (root / ACTION).exists()
    # `source` is the action's first input with an empty default.
    yield add(ACTION, _template("action.yml").replace('default: ""', f"default: {json.dumps(source)}", 1))
    yield add(".github/workflows/aeval.yml", _template("aeval.github.yml"))
    post = _template("aeval-post.github.yml")
    if branch := Git(root).ask("symbolic-ref", "refs/remotes/origin/HEAD"):
        post = post.replace("[main, master]", json.dumps([branch.removeprefix("refs/remotes/origin/")]))
    yield add(".github/workflows/aeval-post.yml", post)
    if not portable and not kept:
        yield f"Set the default of `source` in {ACTION} {_REACHABLE}"
    yield "In GitHub, make `aeval:verdict` a required check under Settings > Rules > Rulesets."
    yield "Threads and one-click fixes start once these files are on the default branch."


def _template(name: str) -> str:
    return (resources.files("aeval.forges") / "templates" / name).read_text(encoding="utf-8")


def installed_from(root: Path) -> tuple[str, bool]:
    """What `pip install` needs to get this copy of aeval, and whether that works on another machine.

    Never the bare name: on PyPI it may be a stranger's package.
    """
    try:
        origin = json.loads(metadata.distribution("aeval").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    url = origin.get("url", "")
    if not url:
        return "", False
    if not url.startswith("file:"):
        vcs = origin.get("vcs_info")
        address = f"{vcs['vcs']}+{_public(url)}@{vcs['commit_id']}" if vcs else _public(url)
        folder = origin.get("subdirectory")
        return address + (f"#subdirectory={folder}" if folder else ""), True
    path = Path(url2pathname(urlsplit(url).path))
    if path.is_relative_to(root.resolve()):
        return f"./{path.relative_to(root.resolve()).as_posix()}".removesuffix("/."), True
    published = _published(path) if (path / ".git").exists() else None
    return published or str(path), bool(published)


def _published(clone: Path) -> str | None:
    """The newest commit of a clone that its origin has too."""
    git = Git(clone)
    url, commit = git.ask("remote", "get-url", "origin"), git.ask("merge-base", "HEAD", "origin/HEAD")
    if not (url and commit):
        return None
    if "://" not in url and ":" in url:  # user@host:path, for which a runner has no key
        url = "https://" + url.rpartition("@")[2].replace(":", "/", 1)
    return f"git+{_public(url)}@{commit}" if url.startswith("http") else None


def _public(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc if parts.scheme == "ssh" else parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=host, query="").geturl()

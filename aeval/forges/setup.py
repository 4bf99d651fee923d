"""`aeval init` without a path: writes the CI template and `aeval.yaml`. It overwrites nothing."""

import json
from importlib import metadata, resources
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from aeval.config.file import CONFIG_FILES
from aeval.git import Git

TEMPLATE = ".gitlab/aeval.gitlab-ci.yml"
PIPELINE = ".gitlab-ci.yml"

_WORKFLOW = """\
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never  # that branch has its merge request's pipeline
    - when: always
"""


def write_ci(root: Path) -> list[str]:
    """Returns what it did and what is left for the user, to be printed."""
    templates = resources.files("aeval.forges") / "templates"
    source, portable = installed_from(root)
    include = f"include:\n  - local: {TEMPLATE}\n\nvariables:\n  AEVAL_SOURCE: {json.dumps(source)}\n"
    config = next((name for name in CONFIG_FILES if (root / name).exists()), CONFIG_FILES[0])
    pipeline = root / PIPELINE
    included = pipeline.is_file() and b"aeval.gitlab-ci.yml" in pipeline.read_bytes()
    said = []
    for name, text in (
        (TEMPLATE, (templates / "aeval.gitlab-ci.yml").read_text()),
        (config, (templates / "aeval.yaml").read_text()),
        (PIPELINE, f"{include}\n{_WORKFLOW}"),
    ):
        if _create(root / name, text):
            said.append(f"Wrote {name}.")
        elif name != PIPELINE or included:
            said.append(f"Kept your {name}.")
        else:
            said.append(f"Kept your {name}. Add this to it:\n\n{include}")
            said.append(f"If it has no merge request pipelines yet, add this too:\n\n{_WORKFLOW}")
    if not portable and not included:
        said.append(
            f"Set AEVAL_SOURCE in {PIPELINE} to a git URL or wheel of aeval that your runners can reach."
        )
    return [
        *said,
        'In GitLab, turn on "Pipelines must succeed" under Settings > Merge requests.',
        "For threads and one-click fixes, add a masked CI/CD variable GITLAB_TOKEN (scope `api`, role "
        "Developer), limited to the environment `aeval`.",
    ]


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


def _create(path: Path, text: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True

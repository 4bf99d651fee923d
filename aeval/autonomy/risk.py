"""What could go wrong with a patch, from what it touches and from its skill's tags."""

import posixpath
import re
from fnmatch import fnmatchcase

from aeval.autonomy.records import Band, Factor
from aeval.patches import FilePatch
from aeval.records.result import SkillResult
from aeval.text import plural

MEDIUM, HIGH, CRITICAL = 0.3, 0.6, 0.8


def _words(alternatives: str) -> re.Pattern[str]:
    """Digits and `_` end a word too, so that `GITHUB_TOKEN` is a token and `tokenize` isn't."""
    return re.compile(rf"(?<![a-z])(?:{alternatives})(?![a-z])")


# These lean towards matching: a miss lets aeval commit unseen, and a false match only asks a reviewer.
SUBJECTS = {
    "credentials": _words(
        r"credentials?|creds|secrets?|passwords?|passwd|passphrases?|tokens?"
        r"|(?:api|access|private|ssh)[ _-]?keys?"
        r"|(?<=_)key|o?auth|authoriz\w+|authenticat\w+|bearer|login|keyring|keychain|cookies?|sudo|netrc"
        r"|id_rsa|id_ed25519|dotenv|(?<=\.)(?:env|pem|ssh|aws|npmrc|pypirc)"
    ),
    "network access": _words(
        r"https?|s?ftp|wss?|curl|wget|ssh|scp|rsync|nc|ncat|netcat|telnet|sockets?|websockets?|urllib|urlopen"
        r"|requests|httpx|aiohttp|axios|fetch|smtp(?:lib)?|ftplib|paramiko|boto|grpc|proxy|index-url|npx|uvx"
        r"|download|upload|/dev/tcp|git\s+(?:clone|push|pull)|(?:pip3?|pipx|npm|apt|apt-get|brew)\s+install"
    ),
    "licences": _words(r"licen[cs]e[sd]?|licensing|copyright|copying|spdx"),
    "deletion": _words(
        r"rm|rmdir|rmtree|rimraf|unlink|remove|removedirs|del|delete|erase|shred|truncate|purge|prune|wipe"
        r"|destroy|mkfs|drop\s+(?:table|database|schema)|git\s+clean|reset\s+--hard"
    ),
    "stored data": _words(r"sql|sqlite|database|migrations?|insert\s+into|alter\s+table|pii|ssn|patients?"),
    "payments": _words(r"payments?|invoices?|billing|refunds?|stripe|paypal|credit[ _-]?cards?|iban"),
}
MANDATORY = ("credentials", "network access", "licences", "deletion")

# For each kind of risk: the subjects and the tags that raise it, and to what.
RAISED_BY: dict[str, tuple[dict[str, float], dict[str, float]]] = {
    "business_impact": ({}, {"production": HIGH, "critical": CRITICAL}),
    "technical_risk": ({"network access": HIGH}, {"security": HIGH, "infrastructure": HIGH}),
    "data_risk": (
        {"credentials": 0.9, "deletion": CRITICAL, "stored data": HIGH},
        {"data": HIGH, "pii": CRITICAL, "privacy": CRITICAL},
    ),
    "brand_risk": ({}, {"brand": HIGH, "marketing": HIGH, "public": HIGH, "customer-facing": HIGH}),
    "financial_risk": (
        {"payments": HIGH},
        dict.fromkeys(("financial", "finance", "billing", "payments"), CRITICAL),
    ),
    "legal_risk": ({"licences": CRITICAL}, {"legal": CRITICAL, "compliance": CRITICAL}),
}
_TEXT = (".md", ".markdown", ".txt", ".rst")
_MANIFESTS = ("*requirements*.txt", "constraints*.txt", "package*.json", "pyproject.toml", "*.lock")


def subjects(patch: list[FilePatch], skill: SkillResult) -> list[str]:
    """The `SUBJECTS` that a patch's file names and changed lines, old and new, are about."""
    names = [file.path.removeprefix(f"{skill.path}/") for file in patch]
    lines = [line for file in patch for edit in file.edits for line in edit.old + edit.new]
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", "\n".join(names + lines)).lower()
    deletes = any(file.deleted or any(not edit.new for edit in file.edits) for file in patch)
    return [
        name for name, words in SUBJECTS.items() if words.search(text) or (name == "deletion" and deletes)
    ]


def risks(patch: list[FilePatch], skill: SkillResult, touched: list[str]) -> list[Factor]:
    dependents = len(skill.dependents)
    baselines = {
        "business_impact": (
            min(2 + dependents, 8) / 10 if dependents else 0.1,
            plural(dependents, "dependent"),
        ),
        "technical_risk": max(map(_technical, patch), default=(0.0, "no patch")),
    }
    tags = {tag.lower() for tag in skill.tags}
    factors = []
    for name, (by_subject, by_tag) in RAISED_BY.items():
        causes = [baselines.get(name, (0.0, "no sign of it"))]
        causes += [
            (value, f"touches {subject}") for subject, value in by_subject.items() if subject in touched
        ]
        causes += [(value, f"tagged {tag}") for tag, value in by_tag.items() if tag in tags]
        factors.append(Factor(name, *max(causes)))
    return factors


def _technical(file: FilePatch) -> tuple[float, str]:
    name = posixpath.basename(file.path).lower()
    if any(fnmatchcase(name, pattern) for pattern in _MANIFESTS):
        return 0.5, "changes dependencies"
    if name.endswith(_TEXT) and not file.executable:
        return 0.1, "changes text"
    return (0.4, "changes code") if file.edits or file.created else (0.2, "changes a mode")


def band(risk: float) -> Band:
    return "LOW" if risk < MEDIUM else "MEDIUM" if risk < HIGH else "HIGH" if risk < CRITICAL else "CRITICAL"

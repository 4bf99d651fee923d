"""What a skill and its contract say about packages: in manifests, install commands and prose."""

import re
from functools import cached_property

from aeval import pep723
from aeval.check.subject import Subject
from aeval.documented.manual import Documented, contains_word
from aeval.documented.prescriptions import prescribes_package
from aeval.grade.observed.complaints import package_for

LIGHT = frozenset({
    "attrs", "beautifulsoup4", "chardet", "click", "colorama", "defusedxml", "httpx", "humanize", "idna",
    "jinja2", "jsonschema", "lxml", "markdown", "openpyxl", "packaging", "pillow", "pypdf", "python-dateutil",
    "python-docx", "python-dotenv", "python-pptx", "python-slugify", "pytz", "pyyaml", "requests", "rich",
    "six", "tabulate", "termcolor", "toml", "tomli", "tomli-w", "tomlkit", "tqdm", "unidecode", "urllib3",
    "xmltodict",
})  # fmt: skip
"""The only packages that `check` ever downloads: small ones, whose names aren't guesses."""

_PYTHON_LIST = re.compile(
    r"(^|/)([\w.-]{0,99}requirements[\w./-]{0,99}\.(txt|in)|pyproject\.toml|setup\.(py|cfg)|Pipfile"
    r"|environment\.ya?ml|[\w-]*manifest\.ya?ml)$",
    re.IGNORECASE,
)
_INSTALLER = re.compile(r"(^|/)(Dockerfile[\w.-]*|[\w-]*(install|setup|bootstrap)[\w-]{0,99}\.sh)$", re.I)
_LISTS_PACKAGES = re.compile(r"requirements|dependenc", re.IGNORECASE)
_REQUIREMENT = re.compile(r"(?m)^([\w.-]+)(?:\[.*\])? *[<>=~]=[\d.]+")
_NODE_LIST = re.compile(r'(?i)"\w*dependencies"\s*:\s*\{([^}]*)')
_PIP = re.compile(r"(?:\b(?:pip[3x]?|conda|mamba|uv|poetry) (?:install|add)\b([^\n`#;&|]*)|--with (\S+))")
_SYSTEM = re.compile(r"\b(?:(?:apt|apt-get|dnf|yum|brew) install|apk add|pacman -S)\b([^\n`#;&|]*)")
_SYSTEMS_PYTHON = re.compile(r"py(thon)?3?-(?!pip|venv|dev)")
_NPM = re.compile(r"\b(?:npm|pnpm|yarn|bun) (?:install|add|i)\b([^\n`#;&|]*)")
_OWN_ENVIRONMENT = re.compile(
    r"\b(docker (run|exec)|(conda|mamba) (activate|run|env)|uv sync|poetry (install|run)|bin/activate"
    r"|venv/bin/python|pre-?installed|install (-e |\.)"
    r"|(in|inside|within) (the|a|an) ([\w-]+ ){0,2}(container|environment|venv))"
    r"|/mnt/(skills|user-data)/",  # claude.ai's container, which has many packages
    re.IGNORECASE,
)
_OTHER_SCRIPT = re.compile(r"[\u0370-\u1fff\u3040-\ud7af]")  # Greek and Cyrillic to Chinese and Korean


class Declared:
    def __init__(self, subject: Subject, *, inline: bool = True) -> None:
        """Without `inline`, what scripts declare in their own blocks doesn't count."""
        self.subject, self.manual, self._inline = subject, subject.manual, inline
        bundle = subject.manual.bundle
        self._files = [item for each in (bundle.main, *bundle.companions) for item in each.files.items()]
        self._files += [
            item for item in (bundle.plugin.files.items() if bundle.plugin else ()) if "/" not in item[0]
        ]

    @cached_property
    def python(self) -> set[str]:
        """Every word that could be the name of a declared package."""
        lists = [re.sub("#.*|\0", "", file.text) for name, file in self._files if _PYTHON_LIST.search(name)]
        for _, file in self._files if self._inline else ():
            lists += pep723.ANY_LIST.findall(file.text) if pep723.has_block(file.data) else []
        lists += map("".join, _PIP.findall(self._instructions))
        for packages in _SYSTEM.findall(self._instructions):
            lists += (each for each in packages.split() if _SYSTEMS_PYTHON.match(each))  # as `python3-gi`
        for block in self.manual.blocks:  # a requirements.txt, shown in the text
            lists += _REQUIREMENT.findall(block.text) if _LISTS_PACKAGES.search(block.heading) else []
        return _names([*lists, *self.subject.contract.requires.python])

    @cached_property
    def node(self) -> set[str]:
        manifests = "".join(file.text for name, file in self._files if name.endswith("package.json"))
        listed = re.findall(r'"([^"]+)"\s*:', " ".join(_NODE_LIST.findall(manifests)))
        return _names([*listed, *_NPM.findall(self._instructions), *self.subject.contract.requires.node])

    @cached_property
    def _instructions(self) -> str:
        texts = [self.manual.text, *(file.text for name, file in self._files if _INSTALLER.search(name))]
        texts += [line for case in self.subject.cases for line in case.setup]
        return re.sub(r"\\\r?\n", " ", "\n".join(texts))

    def covers(self, module: str) -> bool:
        package, names = package_for(module), self.python | self.node
        # Most packages that aren't named as their module are named after it, as `pyserial` is.
        alike = re.compile(rf"(^|-|py){re.escape(module.lower().replace('_', '-'))}($|[-@/]|py|\d)")
        if package.lower() in names or any(map(alike.search, names)):
            return True
        if package != module and self._is_named_in_another_language(package):
            return True  # a name that is only used to install it
        # "YAML is required" is about a format, where "needs `yaml`" is about a module.
        as_module = rf"(?i)`{re.escape(module)}`|\b{re.escape(module)} (module|package|librar)"
        return prescribes_package(self.manual, package) or bool(
            re.search(as_module, self.manual.text) and prescribes_package(self.manual, module)
        )

    def may_bring(self, entry: Documented, module: str, *, python: bool) -> bool:
        """Whether its reader may well have the module, by a way that we can't try."""
        text = self.manual.text
        return bool(
            (self.python - LIGHT if python else self.node)
            or not re.fullmatch(r"python3?|node|uv", entry.call.runner[0].value)
            or _OWN_ENVIRONMENT.search(text)
            or contains_word(self.subject.skill.name.replace("-", " "), module.lower())
            or re.search(rf"(import|from|require\(.) ?{re.escape(module)}\b(?! file)", text)
            or self._is_named_in_another_language(module, package_for(module))
            or any(contains_word(self.subject.readmes.lower(), name.lower()) for name in _spellings(module))
        )

    def is_mentioned_aside(self, module: str) -> bool:
        """How to install it is told, but not where the agent is led."""
        return not self._installed_anywhere.isdisjoint(_names([module, package_for(module)]))

    def _is_named_in_another_language(self, *names: str) -> bool:
        """We can't tell whether such a sentence asks for it."""
        foreign = [each.text for each in self.manual.paragraphs if _OTHER_SCRIPT.search(each.text)]
        # Without spaces between words, only the change of alphabet ends a name.
        named = _names([re.sub(r"[^\x00-\x7f]", " ", text) for text in foreign])
        return not named.isdisjoint(_names(list(names)))

    @cached_property
    def _installed_anywhere(self) -> set[str]:
        """By a page that the manual doesn't lead to, or in a script's own advice."""
        texts = (file.text for _, file in self._files if b"install" in file.data)
        return _names(["".join(packages) for text in texts for packages in _PIP.findall(text)])


def _spellings(module: str) -> set[str]:
    """Those that can only mean the package: `yaml` in a README is mostly the format."""
    package = package_for(module)
    return {package} if package != module or "-" in package else {f"`{package}`", f"install {package}"}


def _names(texts: list[str]) -> set[str]:
    words = re.findall(r"(?<![\w.=-])[a-z@][\w./@-]*", " ".join(texts).lower().replace("_", "-"))
    return {word.rstrip(".") for word in words if not word.endswith(".txt")}

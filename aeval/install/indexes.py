"""Reads the machine's pip, uv and npm settings, and restates them for a sandbox without their credentials."""

import base64
import configparser
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from aeval.addresses import split_address
from aeval.paths import is_within
from aeval.records.layout import HOME
from aeval.sandbox.network import MIRROR_PORT
from aeval.sandbox.policy import Mirror

_PYPI, _NPM = "https://pypi.org/simple", "https://registry.npmjs.org"
_PUBLIC_HOSTS = {
    _PYPI: ["pypi.org:443", "files.pythonhosted.org:443"],
    _NPM: ["registry.npmjs.org:443", "registry.yarnpkg.com:443"],
}
_CA_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
)
_UV_VARIABLES = {
    "UV_INDEX_URL": "index-url",
    "UV_DEFAULT_INDEX": "index-url",
    "UV_FIND_LINKS": "find-links",
    "UV_EXTRA_INDEX_URL": "extra-index-url",
    "UV_INDEX": "extra-index-url",
}
CONSTRAINTS = ".pip-constraints.txt"
_PIN = re.compile(r"(?m)^[ \t]*+(\w(?:[^#\n]|(?<=\S)#)*+)")
_CREDENTIAL = re.compile(r"://|auth|passw|token|secret|key", re.IGNORECASE)
"""Any part of an address may be a token."""


class Indexes:
    def __init__(self) -> None:
        self.env = {
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_ROOT_USER_ACTION": "ignore",
            "UV_NO_SYSTEM_CONFIG": "1",
            "UV_LINK_MODE": "copy",
            "npm_config_update_notifier": "false",
            "npm_config_audit": "false",
            "npm_config_fund": "false",
        }
        self.hosts: list[str] = []
        self.mirrors: list[Mirror] = []
        self.readable: list[str] = []
        self.files: list[str] = []
        """Those of the settings' own files that the sandbox must not see."""
        self.sources: list[str] = []
        """All the files and folders that the settings come from or name, as they are named."""
        self.proxies = {
            scheme: value
            for scheme in ("http", "https", "no")
            if (value := os.environ.get(f"{scheme}_proxy") or os.environ.get(f"{scheme.upper()}_PROXY"))
        }
        pip, npm = self._pip_settings() | self._uv_settings(), self._npm_settings()
        if proxy := pip.get("proxy") or npm.get("https-proxy"):
            self.proxies = {"http": proxy, "https": proxy} | self.proxies
        for name in (*_CA_VARIABLES, "SSL_CERT_DIR"):
            self._share(os.environ.get(name), name)
        self._restate_python(pip)
        self._restate_npm(npm)
        if self.mirrors:
            self.sources.append(os.environ.get("NETRC") or os.path.expanduser("~/.netrc"))

    def _restate_python(self, pip: dict[str, str]) -> None:
        ca_file = self._share(pip.get("cert"), "PIP_CERT", "SSL_CERT_FILE") or self.env.get("SSL_CERT_FILE")
        pins = "\n".join(self._texts(*pip.get("constraint", "").split()[:1])).replace("\\\n", " ")
        self.constraints = "".join(f"{line}\n" for line in _PIN.findall(pins) if "://" not in line)
        """For the trial's home, less the lines that have an address."""
        if self.constraints:
            self.env["PIP_CONSTRAINT"] = f"{HOME}/{CONSTRAINTS}"
        if links := self._admit_all("find-links", pip, ca_file):
            self.env |= {"PIP_FIND_LINKS": " ".join(links), "UV_FIND_LINKS": ",".join(links)}
        if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            self.env |= {"PIP_NO_INDEX": "1", "UV_OFFLINE": "0" if self.mirrors else "1"}
            return
        if (main := self._admit("pip's or uv's index-url", pip.get("index-url", _PYPI), ca_file)) != _PYPI:
            self.env |= {"PIP_INDEX_URL": main, "UV_INDEX_URL": main}
        if extra := " ".join(self._admit_all("extra-index-url", pip, ca_file)):
            self.env |= {"PIP_EXTRA_INDEX_URL": extra, "UV_EXTRA_INDEX_URL": extra}
            # As pip does; by default uv stops at the first index that knows a name.
            self.env["UV_INDEX_STRATEGY"] = "unsafe-best-match"

    def _restate_npm(self, npm: dict[str, str]) -> None:
        ca_file = self._share(npm.get("cafile"), "npm_config_cafile") or self.env.get("NODE_EXTRA_CA_CERTS")
        self.npmrc = ""
        """For the trial's home: scoped registries have no variable."""
        for key, url in ({"registry": _NPM} | npm).items():
            if key == "registry" or key.endswith(":registry"):
                inside = self._admit(f"npm's {key}", url, ca_file, _npm_authorization(npm, url))
                if key != "registry":
                    self.npmrc += f"{key}={inside}\n"
                elif inside != _NPM:
                    self.env["npm_config_registry"] = inside

    def _admit_all(self, setting: str, pip: dict[str, str], ca_file: str | None) -> list[str]:
        locations = pip.get(setting, "").split()
        return [
            inside for each in locations if (inside := self._admit(f"pip's or uv's {setting}", each, ca_file))
        ]

    def _admit(self, setting: str, location: str, ca_file: str | None, authorization: str = "") -> str:
        """Lets the sandbox use an index, and returns its address there. Empty for a missing folder."""
        url = split_address(location, setting)
        if url.scheme not in ("http", "https"):
            path = self._share(unquote(url.path) if url.scheme == "file" else location)
            if path and url.scheme == "file" and os.path.basename(path) == "simple":
                for sibling in ("packages", "files"):  # where such an index's links usually lead
                    self._share(f"{os.path.dirname(path)}/{sibling}")
            return Path(path).as_uri() if path else ""
        host = url.netloc.rpartition("@")[2]
        plain = f"{url.scheme}://{host}{url.path}".rstrip("/")
        if url.username:
            authorization = _basic(unquote(url.username), unquote(url.password or ""))
        self.hosts += _PUBLIC_HOSTS.get(plain, [f"{url.scheme}://{host}"])
        if plain in _PUBLIC_HOSTS and not authorization:
            return plain
        self.mirrors.append(Mirror(plain, authorization or _netrc_authorization(url.hostname or ""), ca_file))
        inside = f"http://127.0.0.1:{MIRROR_PORT}/{len(self.mirrors) - 1}"
        if plain.endswith((".whl", ".tar.gz", ".zip")):
            return f"{inside}/file/{plain.rpartition('/')[2]}"
        return f"{inside}/index{'/' * url.path.endswith('/')}"

    def _share(self, path: str | None, *variables: str) -> str | None:
        if not path or not os.path.exists(path := os.path.expanduser(path)):
            return None
        self.sources.append(path)
        self.readable.append(path := os.path.realpath(path))
        for name in variables:
            self.env.setdefault(name, path)
        return path

    def _texts(self, *paths: str | None) -> list[str]:
        texts = []
        for path in filter(None, paths):
            with suppress(OSError):
                texts.append(Path(path).expanduser().read_text("utf-8-sig", errors="replace"))
                self.sources.append(os.path.expanduser(path))
                if _CREDENTIAL.search(texts[-1]):
                    self.files.append(os.path.realpath(os.path.expanduser(path)))
        return texts

    def _pip_settings(self) -> dict[str, str]:
        *shared, own = _config_folders()
        chosen = os.environ.get("PIP_CONFIG_FILE")
        texts = self._texts(  # in pip's order: a later one wins
            *(f"{folder}/pip/pip.conf" for folder in shared),
            "/etc/pip.conf",
            "~/.pip/pip.conf",
            *(f"{folder}/pip/pip.conf" for folder in (own, "~/Library/Application Support")),
            f"{sys.base_prefix}/pip.conf",
            f"{sys.prefix}/pip.conf",
            chosen,
        )
        parser = configparser.RawConfigParser(strict=False)
        for text in texts if chosen != os.devnull else ():
            with suppress(configparser.Error):
                parser.read_string(text)
        found = [
            item for section in ("global", "install") if section in parser for item in parser.items(section)
        ]
        found += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
        return {name.lower().replace("_", "-"): value for name, value in found if value}

    def _uv_settings(self) -> dict[str, str]:
        """Under pip's names."""
        places = [f"{folder}/uv/uv.toml" for folder in ("/etc", *_config_folders())]
        found: dict[str, str] = {}
        for text in self._texts(*places, os.environ.get("UV_CONFIG_FILE")):
            import tomllib

            with suppress(tomllib.TOMLDecodeError):
                table = tomllib.loads(text)
                table |= table.get("pip", {})
                for name in ("index-url", "extra-index-url", "find-links"):
                    if value := table.get(name):
                        found[name] = value if isinstance(value, str) else " ".join(value)
                for index in table.get("index", []):
                    url = _with_uv_login(index.get("name", ""), index.get("url", ""))
                    if index.get("default"):
                        found["index-url"] = url
                    else:
                        found["extra-index-url"] = f"{found.get('extra-index-url', '')} {url}"
        for variable, name in _UV_VARIABLES.items():
            if value := os.environ.get(variable):
                listed = value.replace(",", " ") if name == "find-links" else value  # a password may have one
                entries = re.findall(r"(?:([\w-]+)=)?(\S+)", listed)
                found[name] = " ".join(_with_uv_login(*entry) for entry in entries)
        return found

    def _npm_settings(self) -> dict[str, str]:
        variables = {
            name[11:].lower().replace("_", "-"): value
            for name, value in os.environ.items()
            if name.lower().startswith("npm_config_")
        }
        prefix = Path(os.path.realpath(shutil.which("node") or "/usr/bin/node")).parent.parent
        places = ("/etc/npmrc", f"{prefix}/etc/npmrc", variables.get("globalconfig"))
        found = {}
        for text in self._texts(*places, variables.get("userconfig", "~/.npmrc")):
            for name, value in re.findall(r"^[ \t]*([^#;=\s]+)[ \t]*=(.*)", text, re.MULTILINE):
                found[name] = os.path.expandvars(value.strip().strip("\"'"))
        return found | variables


def _config_folders() -> list[str]:
    shared = os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg"
    return [*shared.split(":"), os.environ.get("XDG_CONFIG_HOME") or "~/.config"]


def _basic(user: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


def _with_uv_login(name: str, url: str) -> str:
    prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}"
    login = [quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD")]
    return url.replace("://", f"://{':'.join(login)}@", 1) if name and any(login) else url


def _netrc_authorization(host: str) -> str:
    import netrc

    with suppress(OSError, netrc.NetrcParseError):
        if entry := netrc.netrc(os.environ.get("NETRC")).hosts.get(host):
            return _basic(entry[0], entry[2] or "")
    return ""


def _npm_authorization(npm: dict[str, str], registry: str) -> str:
    """From the longest `//host/path/:key` that the registry's address starts with."""
    address = "//" + registry.partition("//")[2].rstrip("/") + "/"
    scopes = {key.rpartition(":")[0] for key in npm if key.startswith("//")}
    for scope in sorted((scope for scope in scopes if is_within(address, scope)), reverse=True):
        if token := npm.get(f"{scope}:_authToken"):
            return f"Bearer {token}"
        if login := npm.get(f"{scope}:_auth"):
            return f"Basic {login}"
        if password := npm.get(f"{scope}:_password"):
            return _basic(npm.get(f"{scope}:username", ""), base64.b64decode(password).decode())
    return ""

"""Where each kind of model is served: the variables that say so, and the SDK's client for it."""

import importlib
import os
import re
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, Literal

from msgspec import Struct

from aeval.config.models import parse_model
from aeval.errors import Unavailable, UsageError

CONNECT_SECONDS = 5
SILENT_SECONDS = 600


class Provider(Struct, frozen=True, kw_only=True):
    sdk: Literal["anthropic", "openai"]
    client: Callable[[Any, "Provider"], tuple[Any, dict[str, Any]]]
    """Takes the SDK, and gives its client's class and the arguments that it doesn't find for itself."""
    address: str
    """The variable that names a server."""
    keys: tuple[str, ...] = ()
    needs: tuple[tuple[str, ...], ...] = ()
    """One variable of each group must be set."""
    extra: tuple[str, str] | None = None
    """The extra of ours that it needs, and a module from that."""
    seller: str
    """Its id in genai-prices."""
    variables: tuple[str, ...]
    """How the names of all that its client reads begin."""

    @property
    def url(self) -> str:
        return os.environ.get(self.address, "").strip()

    @property
    def secrets(self) -> list[str]:
        return [key for variable in self.keys if (key := os.environ.get(variable))]

    def check(self, model: str) -> None:
        """Raises for what would stop every call, without the cost of importing the SDK."""
        for group in self.needs:
            if not any(os.environ.get(variable, "").strip() for variable in group):
                keyless = f", or set {self.address} to a server that needs no key"
                remedy = "Set it" + keyless * (group[0] in self.keys and self.address in group)
                raise Unavailable(f"{model} needs {group[0]}, which isn't set. {remedy}.")
        if self.url and not re.match(r"https?://[^\s/]+", self.url):
            raise UsageError(f"{self.address} must start with http:// or https:// and name a host.")
        for variable in self.keys:
            if not re.fullmatch(r"[!-~]*", os.environ.get(variable, "")):
                raise Unavailable(f"{variable} holds a space, line break or accent. Copy the key again.")
        if self.extra and not _is_installed(self.extra[1]):
            raise Unavailable(f"{model} needs more packages. Install aeval[{self.extra[0]}].")

    def refuse_grants(self, granted: tuple[str, ...]) -> None:
        """A cloud's key may be granted to skills, but not while it is the model's."""
        if variable := next((key for key in self.keys if key in granted), None):
            raise UsageError(
                f"{variable} is the model's key and never enters the sandbox. Put a separate one for skills "
                f"in another variable, and grant that: --allow {variable}=SKILL_{variable}."
            )

    def open(self) -> Any:
        """The client doesn't retry, since our retries are shared between threads."""
        import ssl

        import httpx2

        sdk = importlib.import_module(self.sdk)
        kind, arguments = self.client(sdk, self)
        timeout = httpx2.Timeout(SILENT_SECONDS, connect=CONNECT_SECONDS)
        # Loading the system's certificates is slow, and plain HTTP needs none: that context trusts nobody.
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if self.url.startswith("http://") else True
        http = sdk.DefaultHttpxClient(verify=verify, timeout=timeout)
        return kind(**arguments, max_retries=0, timeout=timeout, http_client=http)


def _is_installed(module: str) -> bool:
    return bool(find_spec(module.partition(".")[0]) and find_spec(module))


def _direct(sdk: Any, provider: Provider) -> tuple[Any, dict[str, Any]]:
    kind = sdk.OpenAI if provider.sdk == "openai" else sdk.Anthropic
    return kind, {"base_url": provider.url or None, "api_key": None if provider.secrets else "none"}


def _azure(sdk: Any, provider: Provider) -> tuple[Any, dict[str, Any]]:
    """Azure's v1 API has no versions, and takes OpenAI's own client."""
    resource = re.sub(r"(/openai(/v1)?)?/?$", "", provider.url)
    if os.environ.get("OPENAI_API_VERSION", "") not in ("", "v1", "preview"):
        return sdk.AzureOpenAI, {"azure_endpoint": resource}
    key = provider.secrets[0]
    header = {"api-key": key} if key == os.environ.get("AZURE_OPENAI_API_KEY") else {}
    return sdk.OpenAI, {"base_url": f"{resource}/openai/v1", "api_key": key, "default_headers": header}


_ANTHROPIC_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE")
_AZURE_KEYS = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
_PROVIDERS = {
    "anthropic": Provider(
        sdk="anthropic",
        client=_direct,
        address="ANTHROPIC_BASE_URL",
        keys=_ANTHROPIC_KEYS,
        needs=((*_ANTHROPIC_KEYS, "ANTHROPIC_BASE_URL"),),
        seller="anthropic",
        variables=("ANTHROPIC_",),
    ),
    "openai": Provider(
        sdk="openai",
        client=_direct,
        address="OPENAI_BASE_URL",
        keys=("OPENAI_API_KEY",),
        needs=(("OPENAI_API_KEY", "OPENAI_BASE_URL"),),
        seller="openai",
        variables=("OPENAI_",),
    ),
    "azure": Provider(
        sdk="openai",
        client=_azure,
        address="AZURE_OPENAI_ENDPOINT",
        keys=_AZURE_KEYS,
        needs=(("AZURE_OPENAI_ENDPOINT",), _AZURE_KEYS),
        seller="azure",
        variables=("AZURE_OPENAI_", "OPENAI_API_VERSION"),
    ),
    "bedrock": Provider(
        sdk="anthropic",
        client=lambda sdk, _: (sdk.AnthropicBedrock, {}),
        address="ANTHROPIC_BEDROCK_BASE_URL",
        keys=("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
        extra=("bedrock", "boto3"),
        seller="aws",
        variables=("AWS_", "ANTHROPIC_BEDROCK_"),
    ),
    "vertex": Provider(
        sdk="anthropic",
        client=lambda sdk, _: (sdk.AnthropicVertex, {}),
        address="ANTHROPIC_VERTEX_BASE_URL",
        needs=(("CLOUD_ML_REGION",), ("ANTHROPIC_VERTEX_PROJECT_ID",)),
        extra=("vertex", "google.auth"),
        seller="google",
        variables=("CLOUD_ML_", "ANTHROPIC_VERTEX_"),
    ),
}
_CLAUDE_ON_AZURE = Provider(
    sdk="anthropic",
    client=lambda sdk, _: (sdk.AnthropicFoundry, {}),
    address="ANTHROPIC_FOUNDRY_BASE_URL",
    keys=("ANTHROPIC_FOUNDRY_API_KEY",),
    needs=(("ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL"), ("ANTHROPIC_FOUNDRY_API_KEY",)),
    seller="anthropic",
    variables=("ANTHROPIC_FOUNDRY_",),
)


def provider_of(model: str) -> Provider:
    prefix, name = parse_model(model)
    return _CLAUDE_ON_AZURE if prefix == "azure" and "claude" in name.lower() else _PROVIDERS[prefix]

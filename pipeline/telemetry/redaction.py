"""Recognizes secrets, and redacts them from logs, errors, `print-config`, `explain` and the status page."""

import base64
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, AnyStr
from urllib.parse import parse_qsl, quote, unquote_plus

from pipeline.rule_stats.names import Name, NameKind
from pipeline.rule_stats.rule import Rule

if TYPE_CHECKING:
    from yarl import URL

REDACTED = "[REDACTED]"  # For a whole setting, as the Collector prints it.
HIDDEN = "xxxxx"  # For a part of a text, as Go prints a URL's password.

_MIN_SECRET_LENGTH = 6  # Shorter values would also match ordinary words.
# These URL parameters identify a target and hold no secret. Any other may be a token.
_PUBLIC_PARAMETERS = frozenset({"target", "module", "format", "collector_id", "match%5B%5D", "collect%5B%5D"})
_ADDRESS_LABELS = {"__address__", "__param_target", "instance", "service.instance.id"}
# kubectl's annotation repeats a pod's whole manifest, with its environment. An LLM's tokens are no secret.
_SECRET_NAME = re.compile(
    r"password|passwd|secret|credential|authorization|(api|access|private)_?key|last_applied"
    r"|token(?![a-z]|[._](type|len|count|limit|usage|latency|seconds|metric))",
    re.I,
)
_NAMES_A_PATH = re.compile(r"_(file|path|dir)$", re.I)

_URL = re.compile(r"\b\w{1,16}://[^\s\"'`]+")
_PASSWORD = re.compile(r"(?:\w+://)?(?:[^/:@]*:)?([^/]*)@")
_USER = re.compile(r"^((?>\w+://|))[^/]*@")  # The name too, as a token is often put there.
_USER_WITH_SLASH = re.compile(r"^((?>\w+://|))[^/:@\[]*:(?!\d*(?:[/?#]|$)|//).*@", re.S)  # No port follows the colon.
_PARAMETER = re.compile(r"([^&=]*)=[^&]*|[^&]+")

_KEY = re.compile(r'\["([^"]*)"\]')
_KEY_OR_STRING = re.compile(r'(\["[^"]*"\])|"(?:[^"\\]|\\.)*"')
_PATTERN_OR_REPLACEMENT = re.compile(r"(, regex: ).*?(?=, modulus: |, target_label: |$)|(, replacement: ).*", re.S)
# In the settings of a rule or an action: the keys that name a label, and those that hold a value for it.
_NAME_KEYS = ("key", "target_label", "label", "new_label")
_VALUE_KEYS = ("value", "default_value", "regex", "replacement", "new_value", "label_value", "value_actions")


@lru_cache(maxsize=1024)
def is_secret(label: str) -> bool:
    if label.startswith("__param_"):
        return quote(label.removeprefix("__param_")) not in _PUBLIC_PARAMETERS
    return bool(_SECRET_NAME.search(label))


def is_secret_reference(scheme: str, location: str) -> bool:
    """Whether the variable or file in `${scheme:location}` is named like a secret."""
    name = location.partition(":-")[0].rpartition("/")[2].replace("-", "_")
    return scheme != "yaml" and bool(_SECRET_NAME.search(name)) and not (scheme == "env" and _NAMES_A_PATH.search(name))


def without_password(address: str) -> str:
    """Redact the user info and the query values of a URL or a bare address, even a malformed one."""
    before, mark, query = _USER.sub(rf"\1{HIDDEN}@", _USER_WITH_SLASH.sub(r"\1@", address)).partition("?")
    return before + mark + _PARAMETER.sub(_redact_parameter, query)


def _redact_parameter(found: re.Match[str]) -> str:
    if found[1] is None:
        return HIDDEN
    return found[0] if found[1] in _PUBLIC_PARAMETERS else f"{found[1]}={HIDDEN}"


@lru_cache(maxsize=256)
def _percent_encoded(secret: str) -> re.Pattern[str]:
    """Match the secret with any of its characters percent-encoded, because libraries and URL parts differ."""
    escapes = {one: "".join(f"%{byte:02X}" for byte in one.encode(errors="replace")) for one in secret}
    return re.compile("".join(f"(?:(?i:{escapes[one]})|{re.escape(one)})" for one in secret))


class Redactor:
    """Redacts values that are secret by their position or name, and every occurrence of the given secrets."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = sorted({one for one in secrets if len(one) >= _MIN_SECRET_LENGTH}, key=len, reverse=True)

    @classmethod
    def for_target(cls, url: str, *label_sets: Mapping[str, str]) -> "Redactor":
        """Return a redactor for one target or series. Relabelling may have copied its secrets to other labels."""
        found = {value for name, value in parse_qsl(url.partition("?")[2]) if is_secret(f"__param_{name}")}
        addresses = [url]
        for labels in label_sets:
            found.update(value for name, value in labels.items() if is_secret(name))
            addresses.append(labels.get("__address__", ""))
        found.update(user[1] for address in addresses if (user := _PASSWORD.match(address)))
        return cls(found)

    @classmethod
    def for_request(cls, url: "URL", headers: Iterable[tuple[str, str]]) -> "Redactor":
        """Return a redactor for a response, because some peers echo the token or the URL that they refuse."""
        found = [value.rpartition(" ")[2] for _, value in headers]
        for name, _, value in (pair.partition("=") for pair in url.raw_query_string.split("&")):
            if name not in _PUBLIC_PARAMETERS:
                found += [value or name, unquote_plus(value or name)]
        if url.user or url.password:
            pair = f"{url.user or ''}:{url.password or ''}"
            found += [url.password or url.user or "", base64.b64encode(pair.encode()).decode()]
        return cls(found)

    def mask(self, text: AnyStr) -> AnyStr:
        """Overwrite the known secrets and keep the length, so that protobuf stays valid and carets stay aligned."""
        for secret in self._secrets:
            if isinstance(text, bytes):
                text = text.replace(encoded := secret.encode(errors="replace"), b"x" * len(encoded))
            else:
                text = text.replace(secret, "x" * len(secret))
        return text

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN)
            if "%" in text and len(secret) < len(text):
                text = _percent_encoded(secret).sub(HIDDEN, text)
        return _URL.sub(lambda url: without_password(url[0]), text) if "://" in text else text

    def data(self, data: Any) -> Any:
        """Redact every string in nested lists and maps."""
        if isinstance(data, str):
            return self.text(data)
        if isinstance(data, dict):
            return {self.data(key): self.data(item) for key, item in data.items()}
        return type(data)(map(self.data, data)) if type(data) in (list, tuple) else data

    def config(self, plain: Any) -> Any:
        """Like `data`, but redact numbers too, because YAML reads an all-digit secret as a number."""
        if isinstance(plain, dict):
            return {self.data(key): self.config(item) for key, item in plain.items()}
        if isinstance(plain, list):
            return list(map(self.config, plain))
        return HIDDEN if isinstance(plain, int | float) and str(plain) in self._secrets else self.data(plain)

    def address(self, address: str) -> str:
        return self.text(without_password(address))

    def labels(self, labels: Mapping[str, str]) -> dict[str, str]:
        return {name: self.value(name, value) for name, value in sorted(labels.items())}

    def value(self, name: str, value: str) -> str:
        if is_secret(name):
            return HIDDEN
        return self.address(value) if name in _ADDRESS_LABELS else self.text(value)


def rule_text(rule: Rule) -> str:
    """Return a rule's text for display. If it reads or sets a secret label, redact its values."""
    text, is_relabelling = rule.text, rule.kind.endswith("relabel")
    used = [*rule.sets, *(Name(want.kind, want.text) for want in rule.wants)]
    names = [name.text for name in used if name.kind not in {NameKind.METRIC, NameKind.SERIES}]
    if any(map(is_secret, names)):
        if is_relabelling:
            text = _PATTERN_OR_REPLACEMENT.sub(lambda found: (found[1] or found[2]) + HIDDEN, text)
        else:
            text = _without_strings(text)
    elif is_relabelling and _ADDRESS_LABELS.intersection(names):
        start, key, replacement = text.partition(", replacement: ")
        text = start + key + without_password(replacement)
    return Redactor().text(text)


def _without_strings(statement: str) -> str:
    return _KEY_OR_STRING.sub(lambda found: found[1] or f'"{HIDDEN}"', statement)


def redact_setting(text: str) -> str:
    """Redact a string setting. OTTL that reads or sets a secret attribute loses its literals."""
    return _without_strings(text) if any(map(is_secret, _KEY.findall(text))) else text


def redact_block(block: dict[str, Any]) -> dict[str, Any]:
    """Redact a block of settings. A rule or an action on a secret label loses its values."""
    names = [name for name in (*map(block.get, _NAME_KEYS), *block.get("source_labels", ())) if isinstance(name, str)]
    if any(map(is_secret, names)):
        return block | {key: REDACTED for key in _VALUE_KEYS if block.get(key) not in (None, "", "$1", [])}
    if _ADDRESS_LABELS.intersection(names) and "replacement" in block:
        return block | {"replacement": without_password(block["replacement"])}
    return block


def redact_entry(name: str, value: Any) -> Any:
    """Redact one entry of a map in a config, such as a label."""
    if not isinstance(value, str | int | float):
        return value
    if is_secret(name):
        return REDACTED
    return without_password(value) if name in _ADDRESS_LABELS and isinstance(value, str) else value


def redact_parameters(parameters: Mapping[str, str | tuple[str, ...]]) -> dict[str, str | list[str]]:
    """Redact query or form parameters. In YAML's { }, a typo can turn a secret into a name with no value."""

    def redact(name: str, value: str | tuple[str, ...]) -> Any:
        if not isinstance(value, str):
            return [redact(name, one) for one in value]
        return redact_entry(f"__param_{name}", value)

    return {name if value else "...": redact(name, value) for name, value in parameters.items()}

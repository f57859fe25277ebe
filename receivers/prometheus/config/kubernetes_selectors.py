"""Checks the syntax of Kubernetes selectors, so that a mistake is reported at load and not by the API server."""

import re

_NAME = r"[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?"
_KEY = rf"(?:{_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_NAME}"
_VALUE = rf"\s*(?:{_NAME}\s*)?"
_TEST = rf"(?:==?|!=){_VALUE}|[<>]\s*\d+\s*|(?<=\s)(?:in|notin)\s*\({_VALUE}(?:,{_VALUE})*\)\s*"
_REQUIREMENT = rf"\s*(?:!\s*{_KEY}\s*|{_KEY}\s*(?:{_TEST})?)"
_LABEL_SELECTOR = re.compile(rf"\s*|{_REQUIREMENT}(?:,{_REQUIREMENT})*", re.ASCII)

_TERM = r"(?:[^,=]*==?(?:[^\\,=]|\\[\\,=])*)?"
_FIELD_SELECTOR = re.compile(rf"{_TERM}(?:,{_TERM})*")


def is_label_selector(text: str) -> bool:
    return bool(_LABEL_SELECTOR.fullmatch(text))


def is_field_selector(text: str) -> bool:
    return bool(_FIELD_SELECTOR.fullmatch(text))

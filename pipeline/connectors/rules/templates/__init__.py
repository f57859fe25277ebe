"""The templates in alerting rules' labels and annotations: Go's text/template, with Prometheus's functions.

`parser` builds the tree in `syntax`, and `interpreter` runs it, calling `functions`. `queries` finds what it reads.
"""

from collections.abc import Mapping

from pipeline.connectors.rules.templates.interpreter import Interpreter
from pipeline.connectors.rules.templates.parser import parse
from pipeline.connectors.rules.templates.queries import queries_in
from pipeline.connectors.rules.templates.values import AlertData, Query, TemplateError

__all__ = ["Query", "Template", "TemplateError"]


class Template:
    """Raises SettingError for a mistake, and for a construct that is not supported."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._nodes = parse(text) if "{{" in text else None
        self.queries = queries_in(self._nodes) if self._nodes and "query" in text else []

    def expand(
        self,
        labels: Mapping[str, str],
        value: object,
        external_labels: Mapping[str, str],
        external_url: str,
        query: Query,
    ) -> str:
        """`value` is a float or a histogram. Raises TemplateError."""
        if self._nodes is None:
            return self.text
        fields = {"Labels": labels, "ExternalLabels": external_labels, "ExternalURL": external_url, "Value": value}
        text = Interpreter(AlertData(fields), query).expand(self._nodes)
        # An escape such as \xff gives a byte that is not UTF-8, which no label can hold.
        return text if text.isascii() else text.encode(errors="surrogateescape").decode(errors="replace")

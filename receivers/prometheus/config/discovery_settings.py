"""The settings of `file_sd_configs`, `http_sd_configs` and `dns_sd_configs`."""

import re
from typing import Annotated, Literal

from pipeline.config.settings import ANY_CASE, Settings, require
from pipeline.net.http.prometheus_settings import HttpClientConfig
from pipeline.net.settings import Url
from pipeline.prometheus.durations import Interval

_SUFFIX = re.compile(r"\.(json|yml|yaml|JSON|YML|YAML)\Z")


class _Refreshed(Settings):
    refresh_interval: Interval

    def _check_interval(self) -> None:
        require(self.refresh_interval, "must be positive", "refresh_interval")


class FileSdSettings(_Refreshed):
    files: tuple[str, ...]
    refresh_interval: Interval = 300.0

    def __post_init__(self) -> None:
        self._check_interval()
        require(self.files, "needs at least one path", "files")
        for index, pattern in enumerate(self.files):
            require(_SUFFIX.search(pattern), "must end in .json, .yml or .yaml", "files", index)
            require("/" not in pattern.partition("*")[2], "may have * only after its last /", "files", index)


class HttpSdSettings(_Refreshed, HttpClientConfig):
    url: Url
    refresh_interval: Interval = 60.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_interval()
        require(self.url, "is required", "url")


class DnsSdSettings(_Refreshed):
    names: tuple[str, ...]
    type: Annotated[Literal["srv", "a", "aaaa", "mx", "ns"], ANY_CASE] = "srv"
    port: int = 0
    refresh_interval: Interval = 30.0

    def __post_init__(self) -> None:
        self._check_interval()
        require(self.names, "needs at least one name", "names")
        require(self.port or self.type == "srv", f"is required, as {self.type.upper()} records hold none", "port")
        require(0 <= self.port < 2**16, "must be between 1 and 65535", "port")

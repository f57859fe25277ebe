"""The settings of `protocols::http`. They are apart from `over_http`, so that reading them does not load aiohttp."""

from pipeline.net.settings import HttpServerSettings
from pipeline.otlp.services import OTLP


class HttpSettings(HttpServerSettings):
    ON_WHEN_NULL = True
    WITHOUT_EFFECT = tuple(key for key in HttpServerSettings.WITHOUT_EFFECT if key != "include_metadata")

    enabled: bool = True
    endpoint: str = "localhost:4318"
    include_metadata: bool = False
    metrics_url_path: str = OTLP["metrics"].path
    logs_url_path: str = OTLP["logs"].path
    traces_url_path: str = OTLP["traces"].path

"""Adds attributes from the environment and the host to each resource."""

import asyncio
import fnmatch
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal
from urllib.parse import unquote_plus

from pipeline.component import Context
from pipeline.config.settings import Duration, Settings, require
from pipeline.data.attributes import NO_ATTRIBUTES, Attributes, Value
from pipeline.data.signals import ALL_SIGNALS
from pipeline.errors import StartError, describe, suggestion
from pipeline.processing.processor import StepProcessor
from pipeline.processing.step import Cursor, Level, Part, Step
from processors.resource_detection import system as host

_SYSTEM_SCHEMA = "https://opentelemetry.io/schemas/1.43.0"
_SYSTEM_KEYS = ("host.name", *host.DETECTORS)
_ON_BY_DEFAULT = ("host.name", "os.type")
_PAIR = re.compile(r"\s*([\x00-\x7f]{1,256}?)\s*=\s*([\x00-\x7f]{0,256}?)\s*(?:,|\Z)", re.ASCII)
_BAD_ESCAPE = re.compile(r"%(?![0-9a-fA-F]{2})")
_OTHER_DETECTORS = """akamai aks alibaba_ecs azure azureappservice azurecontainerapps azurefunctions consul digitalocean
    docker ec2 ecs eks elasticbeanstalk gcp heroku hetzner ibmcloud_classic ibmcloud_vpc k8s_api k8snode kubeadm lambda
    nova openshift oraclecloud scaleway tencent_cvm upcloud vultr"""
_HTTP_CLIENT_KEYS = """endpoint proxy_url tls headers compression read_buffer_size write_buffer_size max_idle_conns
    max_idle_conns_per_host max_conns_per_host idle_conn_timeout disable_keep_alives force_attempt_http2 keepalive"""


class KeyPatterns(Settings):
    included: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()

    def allow(self, key: str) -> bool:
        return (not self.included or _matches(key, self.included)) and not _matches(key, self.excluded)


class EnvSettings(Settings):
    attributes: KeyPatterns = KeyPatterns()


class AttributeToggle(Settings):
    enabled: bool | None = None


class SystemSettings(Settings):
    hostname_sources: tuple[Literal["dns", "os", "cname", "lookup"], ...] = ()
    resource_attributes: Mapping[str, AttributeToggle] | None = None

    def __post_init__(self) -> None:
        for key in self.resource_attributes or ():
            message = f"unknown attribute{suggestion(key, _SYSTEM_KEYS)}"
            require(key in _SYSTEM_KEYS, message, "resource_attributes", key)

    def is_enabled(self, key: str) -> bool:
        enabled = (self.resource_attributes or {}).get(key, AttributeToggle()).enabled
        return key in _ON_BY_DEFAULT if enabled is None else enabled


class ResourceDetectionSettings(Settings):
    # These configure detectors that query a server. Settings for a detector that is not listed are ignored.
    WITHOUT_EFFECT = ("retry", "fail_on_missing_metadata", *_OTHER_DETECTORS.split(), *_HTTP_CLIENT_KEYS.split())

    detectors: tuple[str, ...] = ("env",)
    override: bool = True
    timeout: Duration = 5.0
    refresh_interval: Duration = 0.0
    env: EnvSettings = EnvSettings()
    system: SystemSettings = SystemSettings()

    def __post_init__(self) -> None:
        require(self.detectors, "must name at least one detector", "detectors")
        for index, name in enumerate(self.detectors):
            message = f'the detector "{name}" is not supported (there are: env, system)'
            require(name.strip() in {"env", "system"}, message, "detectors", index)


class ResourceDetectionProcessor(StepProcessor):
    Settings = ResourceDetectionSettings
    SIGNALS = ALL_SIGNALS
    PASSES_EMPTY_BATCHES = True

    def __init__(self, settings: ResourceDetectionSettings, context: Context) -> None:
        # Without a refresh, the attributes are fixed before the first batch, so the step can be memoized.
        reads = Part.RESOURCE | (Part.EXTERNAL if settings.refresh_interval else Part.NOTHING)
        super().__init__(context, [Step(Level.RESOURCE, self._visit, reads, Part.RESOURCE)])
        self._settings = settings
        self._detectors = [name.strip() for name in settings.detectors]
        self._detected = NO_ATTRIBUTES

    def prepare_simulation(self) -> list[str]:
        self._settings = replace(self._settings, system=replace(self._settings.system, hostname_sources=("os",)))
        notes = []
        if "system" in self._detectors:
            notes.append("describes this machine, and takes its name from the system, not from DNS")
        if "env" in self._detectors and not os.environ.keys() & {"OTEL_RESOURCE_ATTRIBUTES", "OTEL_RESOURCE"}:
            notes.append("reads OTEL_RESOURCE_ATTRIBUTES, which is not set here")
        return notes

    async def start(self) -> None:
        await self._detect()
        self.context.log.info("Detected resource information", keys=list(self._detected.to_dict()))
        if self._settings.refresh_interval:
            self.tasks.spawn(self._refresh(), "resource detection")

    def _visit(self, cursor: Cursor) -> None:
        attributes = cursor.resource.attributes
        for key, value in self._detected.to_dict().items():
            if self._settings.override or key not in attributes:
                attributes[key] = value
        if "system" in self._detectors and not cursor.resource.schema_url:
            cursor.resource.schema_url = _SYSTEM_SCHEMA

    async def _refresh(self) -> None:
        while True:
            await self.context.clock.sleep(self._settings.refresh_interval)
            try:
                await self._detect()
            except StartError as error:
                self.context.log.warning("Resource detection failed; keeping the last result", error=str(error))

    async def _detect(self) -> None:
        detected: dict[str, Value] = {}
        for name in self._detectors:
            found = _from_environment(self._settings.env) if name == "env" else await self._from_system()
            detected |= {key: value for key, value in found.items() if key not in detected}
        self._detected = Attributes(detected)

    async def _from_system(self) -> dict[str, Value]:
        system, found = self._settings.system, {}
        try:
            if system.is_enabled("host.name"):
                found["host.name"] = await self._host_name()
            for key, read in host.DETECTORS.items():
                if system.is_enabled(key) and (value := read()) is not None:
                    found[key] = value
        except OSError as error:
            raise StartError(f"the system detector failed: {describe(error)}") from None
        return found

    async def _host_name(self) -> Value:
        """Try each source in order, and move on if it fails or times out."""
        failures = []
        for source in self._settings.system.hostname_sources or ("dns", "os"):
            try:
                async with asyncio.timeout(self._settings.timeout or None):
                    return await asyncio.to_thread(host.host_name, source)
            except (OSError, UnicodeError) as error:
                failures.append(f"{source}: {describe(error)}")
        raise OSError(f"no source gave a host name ({'; '.join(failures)})")


def _from_environment(settings: EnvSettings) -> dict[str, Value]:
    variable = "OTEL_RESOURCE_ATTRIBUTES" if os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "").strip() else "OTEL_RESOURCE"
    text, position = os.environ.get(variable, "").strip(), 0
    found: dict[str, Value] = {}
    while position < len(text):
        pair = _PAIR.match(text, position)
        if not pair or _BAD_ESCAPE.search(pair[2]):
            raise StartError(
                f"{variable}: at character {position + 1}, expected key=value in ASCII,"
                " with at most 256 characters a side and % only in escapes such as %2C"
            )
        if settings.attributes.allow(pair[1]):
            found[pair[1]] = unquote_plus(pair[2])
        position = pair.end()
    return found


def _matches(key: str, patterns: tuple[str, ...]) -> bool:
    """Only * and ? are wildcards."""
    return any(fnmatch.fnmatchcase(key, pattern.replace("[", "[[]")) for pattern in patterns)

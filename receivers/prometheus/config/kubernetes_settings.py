"""The settings of one entry in `kubernetes_sd_configs`."""

from typing import Literal, TypeAlias

from pipeline.config.settings import Settings, at_most_one, require
from pipeline.net.http.prometheus_settings import HttpClientConfig
from pipeline.net.settings import Url
from receivers.prometheus.config.kubernetes_selectors import is_field_selector, is_label_selector

Role: TypeAlias = Literal["pod", "service", "endpoints", "endpointslice", "node", "ingress"]

# The other roles whose selectors each role accepts.
_EXTRA_SELECTOR_ROLES = {"pod": ("node",), "endpoints": ("pod", "service"), "endpointslice": ("pod", "service")}


class Namespaces(Settings):
    names: tuple[str, ...] = ()
    own_namespace: bool = False


class Selector(Settings):
    role: Role
    label: str = ""
    field: str = ""

    def __post_init__(self) -> None:
        example = "app=web,tier in (a,b),!canary"
        require(is_label_selector(self.label), f'"{self.label}" is not a label selector such as "{example}"', "label")
        example = "spec.nodeName=gpu-1,status.phase!=Failed"
        require(is_field_selector(self.field), f'"{self.field}" is not a field selector such as "{example}"', "field")


class AttachMetadata(Settings):
    node: bool = False
    namespace: bool = False
    deployment: bool = False
    job: bool = False
    cronjob: bool = False


class KubernetesSdSettings(HttpClientConfig):
    role: Role
    api_server: Url = ""
    kubeconfig_file: str = ""
    namespaces: Namespaces = Namespaces()
    selectors: tuple[Selector, ...] = ()
    attach_metadata: AttachMetadata = AttachMetadata()

    def __post_init__(self) -> None:
        super().__post_init__()
        at_most_one(self, "api_server", "kubeconfig_file")
        if not self.api_server:
            self._refuse_client_keys()
        if self.namespaces.own_namespace:
            message = "works only inside the cluster, without api_server or kubeconfig_file"
            require(not self.api_server and not self.kubeconfig_file, message, "namespaces", "own_namespace")
        self._check_selectors()

    def _refuse_client_keys(self) -> None:
        source = "kubeconfig_file" if self.kubeconfig_file else "the pod's service account"
        for key, default in HttpClientConfig().http_fields().items():
            message = f"needs api_server; without it, {source} says how to connect"
            require(getattr(self, key) == default, message, key)

    def _check_selectors(self) -> None:
        allowed = (self.role, *_EXTRA_SELECTOR_ROLES.get(self.role, ()))
        for index, selector in enumerate(self.selectors):
            at = ("selectors", index, "role")
            require(selector.role in allowed, f"the role {self.role} selects only by {', '.join(allowed)}", *at)
            is_first = all(earlier.role != selector.role for earlier in self.selectors[:index])
            require(is_first, "has a selector already; join the two with a comma", *at)

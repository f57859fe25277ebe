"""The settings of the k8s_attributes processor, and the API selectors built from them."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, TypeAlias, get_args

from pipeline.config.settings import Codec, Duration, Settings, at_most_one, require
from pipeline.errors import suggestion, within
from pipeline.gocompat.regex import Regex, compile_regex

Workload: TypeAlias = Literal["deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob"]
WORKLOADS: tuple[str, ...] = get_args(Workload)

POD_NAME, POD_UID, POD_IP = "k8s.pod.name", "k8s.pod.uid", "k8s.pod.ip"
NAMESPACE, NODE_NAME = "k8s.namespace.name", "k8s.node.name"
CONTAINER_NAME, CONTAINER_ID = "k8s.container.name", "container.id"
OLD_IMAGE_TAG = "container.image.tag"

_IMAGE = ("container.image.name", "container.image.tags")
CONTAINER_METADATA = frozenset(
    {CONTAINER_NAME, CONTAINER_ID, *_IMAGE, "container.image.repo_digests", "service.version", "service.instance.id"}
)
_DEFAULT_METADATA = (NAMESPACE, POD_NAME, POD_UID, "k8s.pod.start_time", "k8s.deployment.name", NODE_NAME, *_IMAGE)
_METADATA = {
    *_DEFAULT_METADATA,
    *CONTAINER_METADATA,
    *(f"k8s.{kind}.{field}" for kind in WORKLOADS for field in ("name", "uid")),
    *(POD_IP, "k8s.pod.hostname", "k8s.node.uid", "k8s.cluster.uid", "service.name", "service.namespace"),
    OLD_IMAGE_TAG,
}

# Maps the labels of Prometheus exporters to pod attributes. Any `exported_` prefix is stripped first.
_LABELS = {
    **dict.fromkeys(("pod", "pod_name"), POD_NAME),
    **dict.fromkeys(("namespace", "pod_namespace"), NAMESPACE),
    **dict.fromkeys(("container", "container_name"), CONTAINER_NAME),
    **dict.fromkeys(("uid", "pod_uid"), POD_UID),
}
_MAX_SOURCES = 4
_JAEGER_PODS = ("jaeger-agent", "jaeger-collector")
_LABEL_NAME = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = re.compile(rf"([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?{_LABEL_NAME}", re.ASCII)
_LABEL_VALUE = re.compile(f"({_LABEL_NAME})?", re.ASCII)
_FIELD_KEY = re.compile(r"[\w.]+", re.ASCII)
_LABEL_TESTS = {"equals": "{}={}", "not-equals": "{}!={}", "exists": "{}", "does-not-exist": "!{}"}

Pattern: TypeAlias = Annotated[Regex, Codec(str, compile_regex, lambda regex: regex.pattern)]


class ExtractRule(Settings):
    UNSUPPORTED = {"regex": "the Collector removed it; use ExtractPatterns in a transform processor"}

    tag_name: str = ""
    key: str = ""
    key_regex: str = ""
    from_: Literal["", "pod", "namespace", "node", Workload] = "pod"

    def __post_init__(self) -> None:
        at_most_one(self, "key", "key_regex")
        with within("key_regex"):
            compile_regex(self.key_regex)

    @property
    def origin(self) -> str:
        return self.from_ or "pod"

    def pick(self, noun: str, pairs: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """noun is "label" or "annotation"."""
        prefix = f"k8s.{self.origin}.{noun}."
        if not self.key_regex:
            if self.key in pairs:
                yield self.tag_name or prefix + self.key, pairs[self.key]
            return
        regex = compile_regex(f"^(?:{self.key_regex})$")
        for key, value in pairs.items():
            if value and (groups := regex.search(key)):
                yield regex.expand(self.tag_name, groups) if self.tag_name else prefix + key, value


class Extract(Settings):
    metadata: tuple[str, ...] = ()
    labels: tuple[ExtractRule, ...] = ()
    annotations: tuple[ExtractRule, ...] = ()
    otel_annotations: bool = False

    def __post_init__(self) -> None:
        for index, name in enumerate(self.metadata):
            message = f'"{name}" is not an attribute that can be extracted{suggestion(name, _METADATA)}'
            require(name in _METADATA, message, "metadata", index)

    @property
    def enabled(self) -> frozenset[str]:
        return frozenset(self.metadata or _DEFAULT_METADATA)

    @property
    def origins(self) -> frozenset[str]:
        return frozenset(rule.origin for rule in (*self.labels, *self.annotations))


class FieldFilter(Settings):
    key: str = ""
    value: str = ""
    op: Literal["", "equals", "not-equals"] = "equals"

    def __post_init__(self) -> None:
        require(_FIELD_KEY.fullmatch(self.key), "must be a field of a pod, such as status.phase", "key")

    @property
    def selector(self) -> str:
        return self.key + ("!=" if self.op == "not-equals" else "=") + re.sub(r"[\\,=]", r"\\\g<0>", self.value)


class LabelFilter(Settings):
    key: str = ""
    value: str = ""
    op: Literal["", "equals", "not-equals", "exists", "does-not-exist"] = "equals"

    def __post_init__(self) -> None:
        for field, text, syntax in (("key", self.key, _LABEL_KEY), ("value", self.value, _LABEL_VALUE)):
            require(syntax.fullmatch(text), f'"{text}" cannot be the {field} of a Kubernetes label', field)

    @property
    def selector(self) -> str:
        return _LABEL_TESTS[self.op or "equals"].format(self.key, self.value)


class PodFilter(Settings):
    node: str = ""
    node_from_env_var: str = ""
    namespace: str = ""
    fields: tuple[FieldFilter, ...] = ()
    labels: tuple[LabelFilter, ...] = ()

    def __post_init__(self) -> None:
        name = self.node_from_env_var
        require(not name or name in os.environ, f"the environment variable {name} is not set", "node_from_env_var")

    @property
    def node_name(self) -> str:
        return os.environ.get(self.node_from_env_var, "") if self.node_from_env_var else self.node

    @property
    def field_selector(self) -> str:
        on_node = [FieldFilter(key="spec.nodeName", value=self.node_name)] if self.node_name else []
        return ",".join(one.selector for one in (*on_node, *self.fields))

    @property
    def label_selector(self) -> str:
        return ",".join(one.selector for one in self.labels)


class AssociationSource(Settings):
    from_: Literal["connection", "resource_attribute", "datapoint_attribute"]
    name: str = ""

    def __post_init__(self) -> None:
        require(self.name or self.from_ == "connection", "must name an attribute", "name")

    @property
    def is_point_level(self) -> bool:
        return self.from_ == "datapoint_attribute"

    @property
    def pod_attribute(self) -> str:
        """The pod attribute that the source's value is compared with. Empty for `from: connection`."""
        if self.from_ == "connection":
            return ""
        return _LABELS.get(re.sub("^(exported_)+", "", self.name), self.name) if self.is_point_level else self.name


class Association(Settings):
    sources: tuple[AssociationSource, ...] = ()

    def __post_init__(self) -> None:
        require(1 <= len(self.sources) <= _MAX_SOURCES, f"must have 1 to {_MAX_SOURCES} sources", "sources")
        if self.is_point_level:
            kinds = {source.from_ for source in self.sources}
            require("connection" not in kinds, "connection cannot be used with datapoint_attribute", "sources")
            require(
                not {source.pod_attribute for source in self.sources} <= {NAMESPACE, CONTAINER_NAME},
                "a namespace or a container's name does not tell one pod from another; add a source for the pod",
                "sources",
            )

    @property
    def is_point_level(self) -> bool:
        return any(source.is_point_level for source in self.sources)


class ExcludedPod(Settings):
    name: Pattern


class Exclude(Settings):
    pods: tuple[ExcludedPod, ...] = tuple(ExcludedPod(name=compile_regex(name)) for name in _JAEGER_PODS)


class K8sAttributesSettings(Settings):
    UNSUPPORTED = {"kubelet": "pods are read from the API server; filter::node keeps that cheap"}
    WITHOUT_EFFECT = ("kube_api_qps", "kube_api_burst", "watch_sync_period")

    auth_type: Literal["serviceAccount", "kubeConfig", "none", "tls"] = "serviceAccount"
    context: str = ""
    passthrough: bool = False
    filter: PodFilter = PodFilter()
    extract: Extract = Extract()
    pod_association: tuple[Association, ...] = ()
    exclude: Exclude = Exclude()
    wait_for_metadata: bool = False
    wait_for_metadata_timeout: Duration = 10.0
    pod_delete_grace_period: Duration = 120.0

    def __post_init__(self) -> None:
        is_supported = self.passthrough or self.auth_type in {"serviceAccount", "kubeConfig"}
        require(is_supported, f'"{self.auth_type}" is not supported; use serviceAccount or kubeConfig', "auth_type")
        seen: list[set[AssociationSource]] = []
        for index, association in enumerate(self.pod_association):
            with within("pod_association", index):
                require(set(association.sources) not in seen, "an earlier association has the same sources")
                seen.append(set(association.sources))
                for source_index, source in enumerate(association.sources):
                    if source.is_point_level:
                        self._check_point_source(source, "sources", source_index, "name")

    def _check_point_source(self, source: AssociationSource, *path: str | int) -> None:
        extract = self.extract
        could_be_a_tag = extract.otel_annotations or any(
            rule.origin == "pod" and (rule.key_regex or (rule.tag_name or f"k8s.pod.{noun}.{rule.key}") == source.name)
            for noun, rules in (("label", extract.labels), ("annotation", extract.annotations))
            for rule in rules
        )
        require(
            could_be_a_tag or source.pod_attribute in {*_LABELS.values(), POD_IP, *extract.enabled},
            f'no pod can be found by "{source.name}"; use one of {", ".join(_LABELS)}, with or without exported_ '
            "before it, or an attribute that is extracted",
            *path,
        )

"""Extracts the attributes of one container of a pod."""

import re
from collections.abc import Mapping

from pipeline.data.attributes import Value
from pipeline.data.text import value_text
from pipeline.kubernetes.records import Container, Pod
from processors.k8s_attributes.settings import CONTAINER_ID, CONTAINER_NAME

_IMAGE = re.compile(r"(?P<name>[^@]+?)(?::(?P<tag>\w[\w.-]*))?(?:@(?P<digest>.+))?")
_REGISTRY = re.compile(r"(localhost|[^/]*[.:][^/]*)/")


def id_without_runtime(container: Container) -> str:
    return container.id.rpartition("://")[2]


def container_attributes(pod: Pod, known: Mapping[str, Value], name: str) -> dict[str, Value]:
    """The container is found by `name`, else by the known attributes, else by being the pod's only one."""
    container = _find_container(pod, {CONTAINER_NAME: name} if name else known)
    if container is None:
        return {}
    found: dict[str, Value] = {}
    if image := _IMAGE.fullmatch(container.image):
        found["container.image.name"] = image["name"]
        found["container.image.tags"] = [image["tag"] or "latest"]
        if version := "@".join(filter(None, image.group("tag", "digest"))):
            found["service.version"] = version
    if container.id:
        found[CONTAINER_NAME] = container.name
        found["service.instance.id"] = f"{pod.meta.namespace}.{pod.meta.name}.{container.name}"
        if value_text(known.get("k8s.container.restart_count")) in {"", str(container.restart_count)}:
            found[CONTAINER_ID] = id_without_runtime(container)
            if "@" in container.image_id and "://" not in container.image_id:
                found["container.image.repo_digests"] = [_with_registry(container.image_id)]
    return found


def _find_container(pod: Pod, known: Mapping[str, Value]) -> Container | None:
    if wanted := known.get(CONTAINER_ID):
        return next((one for one in pod.containers if id_without_runtime(one) == wanted), None)
    if wanted := known.get(CONTAINER_NAME):
        return next((one for one in pod.containers if one.name == wanted), None)
    return pod.containers[0] if len(pod.containers) == 1 else None


def _with_registry(image: str) -> str:
    if _REGISTRY.match(image):
        return image
    return f"docker.io/{image}" if "/" in image else f"docker.io/library/{image}"

"""Builds target groups from watched objects, and tracks which groups a change to an object affects."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from pipeline.kubernetes.kinds import ObjectKind
from pipeline.kubernetes.records import Record
from receivers.prometheus.config.kubernetes_settings import KubernetesSdSettings
from receivers.prometheus.discovery.kubernetes.related_objects import RelatedObjects
from receivers.prometheus.discovery.kubernetes.roles import ROLES
from receivers.prometheus.target_groups import LazyGroups, TargetGroup

_ObjectId: TypeAlias = tuple[str, str]  # An object's resource and key.


class TargetGroupBuilder:
    """Each object of the role's kind is one discovery source, named by the object's key."""

    def __init__(
        self, settings: KubernetesSdSettings, objects_of: Callable[[ObjectKind[Any]], Mapping[str, Record]]
    ) -> None:
        self._settings, self._objects_of, self._role = settings, objects_of, ROLES[settings.role]
        self._outdated = dict.fromkeys(objects_of(self._role.kind))
        # The objects that each source looked up, even if they were missing; and the reverse index.
        self._needs: dict[str, tuple[_ObjectId, ...]] = {}
        self._dependents: dict[_ObjectId, set[str]] = {}

    def note_change(self, kind: ObjectKind[Any], key: str) -> None:
        touched = (key,) if kind is self._role.kind else self._dependents.get((kind.resource, key), ())
        self._outdated.update(dict.fromkeys(touched))

    def rebuild(self) -> Iterator[tuple[str, Sequence[TargetGroup]]]:
        """Yield the groups of each outdated source. Objects may change between two yields."""
        outdated, self._outdated = self._outdated, {}
        for key in outdated:
            yield key, self._build(key)

    def _build(self, key: str) -> Sequence[TargetGroup]:
        found: dict[_ObjectId, Record | None] = {}

        def look_up(kind: ObjectKind[Any], other: str) -> Record | None:
            return found.setdefault((kind.resource, other), self._objects_of(kind).get(other))

        record = self._objects_of(self._role.kind).get(key)
        count = sum(1 for _ in self._role.targets(record, RelatedObjects(self._settings, look_up))) if record else 0
        self._set_needs(key, tuple(found))
        return _Groups(self._settings, record, found, count) if record and count else ()

    def _set_needs(self, key: str, needs: tuple[_ObjectId, ...]) -> None:
        for name in self._needs.pop(key, ()):
            self._dependents[name].remove(key)
            if not self._dependents[name]:
                del self._dependents[name]
        for name in needs:
            self._dependents.setdefault(name, set()).add(key)
        if needs:
            self._needs[key] = needs


class _Groups(LazyGroups):
    """Rebuilds the groups from immutable records each time they are read.

    Labels are many times larger than records, and most jobs drop most targets, so we never hold all the labels.
    """

    __slots__ = ("_count", "_found", "_record", "_settings")

    def __init__(
        self, settings: KubernetesSdSettings, record: Record, found: Mapping[_ObjectId, Record | None], count: int
    ) -> None:
        self._settings, self._record, self._found, self._count = settings, record, found, count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[TargetGroup]:
        related = RelatedObjects(self._settings, lambda kind, key: self._found[kind.resource, key])
        return ROLES[self._settings.role].targets(self._record, related)

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

"""Target groups, and the interface through which a discoverer publishes them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import field
from typing import Annotated, Protocol

from pipeline.config.settings import Codec, Settings
from pipeline.telemetry.redaction import without_password


class TargetGroup(Settings):
    LOOSE_SCALARS = True

    targets: tuple[Annotated[str, Codec(str, str, without_password, is_secret=True)], ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)


class LazyGroups(Sequence[TargetGroup]):
    """Single-target groups that are built only when they are read. `len` does not build them."""

    __slots__ = ()


def count_targets(groups: Sequence[TargetGroup]) -> int:
    return len(groups) if isinstance(groups, LazyGroups) else sum(len(group.targets) for group in groups)


class Publish(Protocol):
    def __call__(
        self,
        changes: Mapping[Hashable, Sequence[TargetGroup] | None],
        /,
        is_awaited: Callable[[Hashable], bool] | None = None,
    ) -> None:
        """Replace the groups of each source (a file, a DNS name, a pod) that has changed.

        No groups means that the source is gone. None means that it cannot be read now, and keeps its targets.
        A discoverer makes the first call even if it has no source. A source inherited from before a reload
        is removed by the first call that omits it, unless `is_awaited` says that it is still being listed.
        """


class Discoverer(Protocol):
    """The constructor takes the settings and the receiver's Context. It opens nothing, and raises SettingError."""

    async def run(self, publish: Publish) -> None:
        """Run until cancelled. After a failure, log it, keep the known targets and retry."""

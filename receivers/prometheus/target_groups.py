"""What every kind of discovery gives."""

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
    """Groups of one target each, which are made only when they are read. Their number costs nothing."""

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
        """Takes the groups of those sources (files, names, pods) that have changed.

        A source with no groups is gone; one with None cannot be read just now, and keeps its targets.
        The first call is made even if there is no source. A source that was inherited through a reload is gone
        with the first call that does not name it, unless is_awaited says that its list is yet to come.
        """


class Discoverer(Protocol):
    """Made from its settings and the receiver's Context. That opens nothing, and raises SettingError."""

    async def run(self, publish: Publish) -> None:
        """Until it is cancelled. Whatever fails, it logs why and tries again, and the known targets stay."""

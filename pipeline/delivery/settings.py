"""`sending_queue` and `retry_on_failure`."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from pipeline.config.settings import Duration, Settings, Size, require

Sizer: TypeAlias = Literal["requests", "items", "bytes"]


class RetrySettings(Settings):
    enabled: bool = True
    initial_interval: Duration = 5.0
    multiplier: float = 1.5
    randomization_factor: float = 0.5
    max_interval: Duration = 30.0
    max_elapsed_time: Duration = 300.0  # 0 is no limit.

    def __post_init__(self) -> None:
        if not self.enabled:
            return
        require(0 <= self.randomization_factor <= 1, "must be between 0 and 1", "randomization_factor")
        require(self.multiplier >= 0, "must not be negative", "multiplier")
        limit = self.max_elapsed_time
        for key in ("initial_interval", "max_interval"):
            require(not 0 < limit < getattr(self, key), f"must not be less than {key}", "max_elapsed_time")


def check_metadata_keys(keys: Sequence[str]) -> None:
    lower = [key.lower() for key in keys]
    for index, key in enumerate(lower):
        require(key not in lower[:index], "is listed twice; keys are case-insensitive", "metadata_keys", index)


class PartitionSettings(Settings):
    WITHOUT_EFFECT = ("cache_size", "idle_timeout")  # We keep no empty partitions.

    metadata_keys: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_metadata_keys(self.metadata_keys)


class QueueBatchSettings(Settings):
    ON_WHEN_NULL = True

    flush_timeout: Duration = 0.2
    min_size: Size = 8192
    max_size: Size = 0
    sizer: Literal["items", "bytes"] | None = None
    partition: PartitionSettings | None = None

    def __post_init__(self) -> None:
        require(self.flush_timeout, "must be positive", "flush_timeout")
        require(not 0 < self.max_size < self.min_size, f"must be at least min_size, {self.min_size}", "max_size")


class QueueSettings(Settings):
    ON_WHEN_NULL = True

    enabled: bool = True
    num_consumers: Size = 10
    queue_size: Size = 1000
    sizer: Sizer | None = None  # Unset means `requests`. `batch` inherits only an explicit value.
    block_on_overflow: bool = False
    wait_for_result: bool = False
    storage: str = ""
    batch: QueueBatchSettings | None = None

    def __post_init__(self) -> None:
        if not self.enabled:
            return
        for key in ("num_consumers", "queue_size"):
            require(getattr(self, key), "must be positive", key)
        require(not (self.wait_for_result and self.storage), "cannot be set together with storage", "wait_for_result")
        if self.batch:
            sizer = self.batch_sizer
            require(sizer != "requests", "must be items or bytes, not the queue's requests", "batch", "sizer")
            fits = sizer != self.sizer or self.batch.min_size <= self.queue_size
            require(fits, f"must be at most queue_size, {self.queue_size}", "batch", "min_size")

    @property
    def batch_sizer(self) -> Sizer | None:
        return self.batch.sizer or self.sizer or "items" if self.batch else None

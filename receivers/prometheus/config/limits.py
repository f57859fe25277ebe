"""How large a page may be if its job does not say. That goes by our memory, as a page takes many times its size."""

from typing import NamedTuple

from pipeline.runtime import memory
from receivers.prometheus.config.settings import JobSettings

# Measured on pages whose series are all new at each scrape, which cost twice what steady ones do: a line takes
# 2 to 4 KiB, and each byte 8 more.
_MEMORY_PER_BYTE = 16
_MEMORY_PER_LINE = 4 << 10
_RESERVED = 80 << 20  # For the rest of the process, which starts at half of this.
_LARGEST_PAGE = 256 << 20
_LINES_PER_SAMPLE = 3  # With its HELP and TYPE.
_MAX_LABELS = 1000


class PageLimits(NamedTuple):
    size: int  # Once inflated.
    lines: int
    labels: int  # As written on one line.

    @classmethod
    def of(cls, settings: JobSettings) -> "PageLimits":
        total = memory.limit()
        allowance = min(max(total - _RESERVED, total // 2), _LARGEST_PAGE * _MEMORY_PER_BYTE)
        return cls(
            settings.body_size_limit or allowance // _MEMORY_PER_BYTE,
            max(allowance // _MEMORY_PER_LINE, settings.sample_limit * _LINES_PER_SAMPLE),
            max(_MAX_LABELS, settings.label_limit),
        )

"""Default limits on a page's size. They scale with our memory limit, as a page takes many times its size."""

from typing import NamedTuple

from pipeline.runtime import memory
from receivers.prometheus.config.settings import JobSettings

# Measured on pages whose series are all new at each scrape, which cost twice as much as steady ones:
# a line takes 2 to 4 KiB, plus 8 bytes for each of its bytes.
_MEMORY_PER_BYTE = 16
_MEMORY_PER_LINE = 4 << 10
_RESERVED = 80 << 20  # For the rest of the process, which uses half of this at start.
_MAX_PAGE_SIZE = 256 << 20
_LINES_PER_SAMPLE = 3  # A sample may come with a HELP and a TYPE line.
_MAX_LABELS = 1000


class PageLimits(NamedTuple):
    size: int  # In bytes, after decompression.
    lines: int
    labels: int  # Per line, before relabelling.

    @classmethod
    def of(cls, settings: JobSettings) -> "PageLimits":
        total = memory.limit()
        allowance = min(max(total - _RESERVED, total // 2), _MAX_PAGE_SIZE * _MEMORY_PER_BYTE)
        return cls(
            settings.body_size_limit or allowance // _MEMORY_PER_BYTE,
            max(allowance // _MEMORY_PER_LINE, settings.sample_limit * _LINES_PER_SAMPLE),
            max(_MAX_LABELS, settings.label_limit),
        )

"""The fast path for a protobuf page's exemplars. It takes the messages of a TextFamily, and makes columns."""

from operator import attrgetter
from typing import Any

from pipeline.prometheus.protobuf.samples import exemplar_time_ms, native_exemplars
from pipeline.prometheus.scraped_exemplars import ScrapedExemplars

_NAME, _VALUE = attrgetter("name"), attrgetter("value")


class ExemplarList:
    """Gathers a family's exemplars, in the order of their samples."""

    def __init__(self) -> None:
        self._samples: list[int] = []
        self._messages: list[Any] = []
        self._times_ms: list[int | None] = []

    def add_each(self, holders: list[Any], first: int) -> None:
        """Each counter or bucket is one sample, from `first` on."""
        samples = [at for at, holder in enumerate(holders) if holder.HasField("exemplar")]
        messages = [holders[at].exemplar for at in samples]
        self._samples += map(first.__add__, samples)
        self._messages += messages
        self._times_ms += map(exemplar_time_ms, messages)

    def add_native(self, histogram: Any, sample: int) -> None:
        """Keeps those that `timestamped` does, in its order."""
        messages = native_exemplars(histogram)
        times_ms: list[Any] = list(map(exemplar_time_ms, messages))
        kept = sorted([at for at, time in enumerate(times_ms) if time is not None], key=times_ms.__getitem__)
        self._samples += [sample] * len(kept)
        self._messages += map(messages.__getitem__, kept)
        self._times_ms += map(times_ms.__getitem__, kept)

    def columns(self) -> ScrapedExemplars:
        labels = [message.label[:] for message in self._messages]
        names = [(pairs[0].name,) if len(pairs) == 1 else tuple(map(_NAME, pairs)) for pairs in labels]
        texts = [(pairs[0].value,) if len(pairs) == 1 else tuple(map(_VALUE, pairs)) for pairs in labels]
        return ScrapedExemplars(self._samples, names, texts, list(map(_VALUE, self._messages)), self._times_ms)

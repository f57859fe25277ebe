"""Parses a changed section of a text page: runs of plain samples in bulk, and other lines with the full grammar."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import accumulate, compress, count, repeat
from operator import getitem, not_
from typing import Any, Generic

from xxhash import xxh3_64_intdigest

from pipeline.prometheus import lines
from pipeline.prometheus.lines import MAX_LINE_BYTES, MetadataLine, PageError, TextFormat
from pipeline.prometheus.page import PageShape, ParsedPage, Resolve, SeriesT
from pipeline.prometheus.parse_caches import ParseCache, label_cache
from pipeline.prometheus.tails import BEFORE_EXEMPLAR, read_tails
from pipeline.prometheus.text_template import TextTemplate

_HASH = ord("#")
_NUMBER_AND_END = b"0123456789.eE+-\n"
_BOUND_LABELS = {"histogram": "le", "summary": "quantile"}
_SEEDS = {None: 0, "le": 1, "quantile": 2}  # Hash seeds: normalizing a bound changes which series a text is.
_MAX_EXCERPT = 300
_MAX_UNDIVIDED_BYTES = 256 << 10  # A smaller page is one section, as each costs as much CPU as five samples.
_MEAN_SECTION = 48  # In samples.
_WINDOW = 4096  # Bytes of a divided page that are split into lines at a time.


@dataclass(slots=True, eq=False)
class Section(Generic[SeriesT]):
    shape: PageShape[SeriesT]
    digests: "array[int]"  # The digest of each sample's series text.
    template: TextTemplate | None = None  # Only if no sample has extra whitespace.
    end: int | None = None  # The digest of its last sample. None for the page's last section.
    bound_label: str | None = None  # `le` or `quantile`, according to the last TYPE line so far.


class SectionReader(Generic[SeriesT]):
    """Parses the changed sections of one page. It adds their values, timestamps and exemplars to page."""

    def __init__(
        self,
        page_format: TextFormat,
        resolve: Resolve[SeriesT],
        before: list[Section[SeriesT]],
        body: bytes,
        page: ParsedPage[SeriesT],
        *,
        is_churning: bool,
    ) -> None:
        self._format, self._resolve, self._body, self._page = page_format, resolve, body, page
        self._known: dict[int, SeriesT] = {}
        for section in before:
            self._known.update(zip(section.digests, section.shape.series, strict=True))
        self._names = ParseCache(lines.plain_name)
        self._labels = {label: label_cache(label) for label in _SEEDS}
        self._no_labels: lines.LabelPairs = []
        self._has_exemplars = page_format is lines.OPENMETRICS and b" # {" in body
        self._is_divided = len(body) > _MAX_UNDIVIDED_BYTES
        # If the page has new series at every scrape, a template of all of it would never match.
        self._last_digests = before[0].digests if is_churning and not self._is_divided else None

    def read(self, stream: BytesIO, start: int, bound_label: str | None) -> Section[SeriesT]:
        """Leaves stream at the end of the section."""
        section: Section[SeriesT] = Section(PageShape(), array("Q"), bound_label=bound_label)
        self._section = section
        self._offset = self._after_sample = start
        self._gaps: list[int] = []
        self._fits_template = True
        try:
            while self._offset <= len(self._body) and section.end is None:
                stream.seek(self._offset)
                self._read_window(stream.readlines(_WINDOW if self._is_divided else -1))
        except PageError as error:
            line, number = self._line(), self._body.count(b"\n", 0, self._offset) + 1
            excerpt = line[:_MAX_EXCERPT].decode(errors="backslashreplace")
            self._page.error = f"line {number}: {lines.diagnose(line) or error}: {excerpt!r}"
            return section
        if self._fits_template and self._last_digests in (None, section.digests):
            stream.seek(start)
            section.template = TextTemplate(stream, self._gaps, self._format, is_last=section.end is None)
        stream.seek(self._offset)
        return section

    def _read_window(self, window: list[bytes]) -> None:
        """Stops early at the section's end."""
        if not window or not window[-1].endswith(b"\n"):
            window[-1:] = [b"\n"]  # The page's last line is never plain: OpenMetrics has no sample there.
        heads = [line.partition(BEFORE_EXEMPLAR)[0] for line in window] if self._has_exemplars else window
        texts = list(map(bytes.rstrip, heads, repeat(_NUMBER_AND_END)))
        starts = list(accumulate(map(len, window), initial=self._offset))
        for first, stop, metadata_lines in _runs(self._format, window, heads, texts):
            if self._offset == starts[first] < starts[stop] <= starts[first] + MAX_LINE_BYTES:
                self._read_run(window[first:stop], texts[first:stop], metadata_lines)
            while self._offset < starts[min(stop + 1, len(window))] and self._section.end is None:
                self._read_line()
            if self._section.end is not None:
                return

    def _read_run(self, run: list[bytes], texts: list[bytes], metadata_lines: list[tuple[int, MetadataLine]]) -> None:
        """Reads nothing if any line turns out not to be plain."""
        section = self._section
        is_sample = [True] * len(run)
        for at, _ in metadata_lines:
            is_sample[at] = False
        sample_lines = list(compress(count(), is_sample))
        samples, texts = list(compress(run, is_sample)), list(compress(texts, is_sample))
        bound_labels = _bound_labels(section.bound_label, metadata_lines, len(samples))
        digests = list(map(xxh3_64_intdigest, texts, map(_SEEDS.__getitem__, bound_labels)))
        if self._is_divided:
            size = next(compress(count(1), map(_ends_section, digests)), len(samples))
            del sample_lines[size:], samples[size:], texts[size:], bound_labels[size:], digests[size:]
        tails = list(map(bytes.removeprefix, samples, texts))
        read = read_tails(self._format, tails) if tails else None
        if not read or (series := self._find_series(texts, digests, bound_labels)) is None:
            return
        gaps, samples_before = list(map(len, texts)), len(section.digests)
        gaps[0] += self._offset - self._after_sample
        for metadata_before, (at, metadata) in enumerate(metadata_lines):
            if at < sample_lines[-1]:  # The others are read with the next sample.
                gaps[at - metadata_before] += len(run[at])
                section.shape.metadata.append((samples_before + at - metadata_before, metadata))
        self._gaps += gaps
        read.add_to(self._page)
        section.digests.extend(digests)
        section.shape.series += series
        section.bound_label = bound_labels[-1]
        self._move_past_sample(self._offset + sum(map(len, run[: sample_lines[-1] + 1])))

    def _find_series(
        self, texts: list[bytes], digests: list[int], bound_labels: list[str | None]
    ) -> list[SeriesT] | None:
        """Returns None unless each text is a valid series and a space."""
        found: list[Any] = list(map(self._known.get, digests))
        if all(found):
            return found
        is_new = list(map(not_, found))
        new, bound_labels = list(compress(texts, is_new)), list(compress(bound_labels, is_new))
        raw_names, _, raw_labels = zip(*map(bytes.partition, new, repeat(b"{")), strict=True)
        names = list(map(self._names.__getitem__, raw_names))
        labels = list(map(getitem, map(self._labels.__getitem__, bound_labels), raw_labels))
        for at, text in enumerate(new) if None in names or None in labels else ():
            if names[at] is None and (name := self._names[text[:-1]]):
                names[at], labels[at] = name, self._no_labels
            elif names[at] is None or labels[at] is None:
                if not (parsed := lines.series_alone(self._format, text, bound_labels[at])):
                    return None
                names[at], labels[at] = parsed
        resolved = map(self._resolve, new, names, labels)
        return list(resolved) if len(new) == len(found) else [one or next(resolved) for one in found]

    def _move_past_sample(self, offset: int) -> None:
        self._offset = self._after_sample = offset
        if self._is_divided and _ends_section(last := self._section.digests[-1]) and offset <= len(self._body):
            self._section.end = last

    def _line(self) -> bytes:
        stop = self._body.find(b"\n", self._offset)
        return self._body[self._offset : stop if stop >= 0 else None]

    def _read_line(self) -> None:
        """May consume several lines, as a quoted string may contain raw newlines."""
        line, offset = self._line(), self._offset
        if self._format.ends_with_eof and self._is_end(line):
            self._offset = len(self._body) + 1
            return
        if len(line) > MAX_LINE_BYTES:
            raise PageError(f"the line is longer than {MAX_LINE_BYTES} bytes")
        if line[:1] != b"#" and (match := _match_line(self._format.sample, self._body, offset)):
            self._read_sample(match, line)
            self._gaps.append(match.start("value") - self._after_sample)
            self._move_past_sample(match.end() + 1)
            return
        if b'"' in line and (match := _match_line(self._format.metadata, self._body, offset)) and b"\n" in match[0]:
            line = match[0]
        if metadata := lines.read_metadata(self._format, line):
            shape = self._section.shape
            shape.metadata.append((len(shape.series), metadata))
            if metadata.word == "TYPE":
                self._section.bound_label = _BOUND_LABELS.get(metadata.text)
        self._offset += len(line) + 1

    def _is_end(self, line: bytes) -> bool:
        bytes_left = len(self._body) - self._offset - len(line)
        if line == b"# EOF" and bytes_left > 1:
            raise PageError("the page goes on after # EOF")
        if line != b"# EOF" and not bytes_left:
            raise PageError("the page does not end with # EOF")
        return line == b"# EOF"

    def _read_sample(self, match: re.Match[bytes], line: bytes) -> None:
        page, text, index = self._page, match["series"] + b" ", len(self._page.values)
        digest = xxh3_64_intdigest(text, _SEEDS[self._section.bound_label])
        series = self._known.get(digest)
        if series is None:
            series = self._resolve(text, *lines.read_series(match, self._section.bound_label))
        value = lines.read_number(match["value"])
        extras = match.groupdict() if self._format.ends_with_eof else {}
        if match["time"] and extras.get("junk"):
            raise PageError("expected an exemplar or the end of the line")
        if match["time"]:
            page.times_ms[index] = self._format.read_time(match["time"])
        if extras.get("exemplar_labels"):
            page.exemplars.add(index, [lines.read_exemplar(match)])
        self._section.digests.append(digest)
        if self._format is lines.TEXT:  # OpenMetrics allows no extra whitespace.
            self._fits_template &= line == b" ".join(filter(None, (match["series"], match["value"], match["time"])))
        self._section.shape.series.append(series)
        page.values.append(value)
        if extras.get("junk"):  # Prometheus has counted the sample by the time that it finds this.
            raise PageError("expected a timestamp, an exemplar or the end of the line")


def _runs(
    page_format: TextFormat, window: list[bytes], heads: list[bytes], texts: list[bytes]
) -> Iterator[tuple[int, int, list[tuple[int, MetadataLine]]]]:
    """Yields the start and stop of each run of lines that look plain, and its metadata lines with their indices in it.

    One line that does not look plain follows each run. heads has the lines without their exemplars. texts has them
    without their last decimal, which usually leaves the series. Where it does not, this corrects texts.
    """
    first, metadata_lines = 0, []
    for at in compress(count(), map(not_, map(bytes.endswith, texts, repeat(b"} ")))):
        if metadata := lines.plain_metadata(page_format, window[at]) if window[at][0] == _HASH else None:
            metadata_lines.append((at - first, metadata))
        elif match := lines.PLAIN_SAMPLE.fullmatch(heads[at]):
            texts[at] = match[1]
        else:
            yield first, at, metadata_lines
            first, metadata_lines = at + 1, []
    yield first, len(window), metadata_lines


def _bound_labels(label: str | None, metadata_lines: list[tuple[int, MetadataLine]], samples: int) -> list[str | None]:
    """Returns the bound label that applies to each sample of a run. label applies until the first TYPE line."""
    labels: list[str | None] = []
    for metadata_before, (at, metadata) in enumerate(metadata_lines):
        if metadata.word == "TYPE" and (new := _BOUND_LABELS.get(metadata.text)) != label:
            labels += repeat(label, at - metadata_before - len(labels))
            label = new
    return labels + [label] * (samples - len(labels))


def _ends_section(digest: int) -> bool:
    """Boundaries depend on the content, so adding or removing a series does not move those of other sections."""
    return not digest % _MEAN_SECTION


def _match_line(pattern: re.Pattern[bytes], body: bytes, offset: int) -> re.Match[bytes] | None:
    """Applies the line limit even to a match that spans raw newlines inside quotes."""
    match = pattern.match(body, offset, offset + MAX_LINE_BYTES + 1)
    return match if match and match.end() - offset <= MAX_LINE_BYTES else None

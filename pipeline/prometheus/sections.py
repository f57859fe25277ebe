"""Reads a section of a text page from its lines: runs of plain samples at once, and any other line by the grammar."""

import math
import re
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from itertools import accumulate, compress, count, repeat
from operator import getitem, not_
from typing import Any, Generic, TypeVar

from xxhash import xxh3_64_intdigest

from pipeline.prometheus import lines
from pipeline.prometheus.lines import MetadataLine, PageError, TextFormat
from pipeline.prometheus.page import MAX_SHARED_LABELS, PageShape, ParsedPage, Resolve
from pipeline.prometheus.text_template import Stencil

_Series = TypeVar("_Series")

_HASH = ord("#")
_NUMBER_AND_END = b"0123456789.eE+-\n"
_BOUND_LABELS = {"histogram": "le", "summary": "quantile"}
_SEEDS = {None: 0, "le": 1, "quantile": 2}  # The same text is another series where its bound is respelt.
_LONGEST_EXCERPT = 300
_LONGEST_LINE = 1 << 20  # Matching a line can take 50 times its size.
_LARGEST_UNDIVIDED = 256 << 10  # Each section costs about as much as five steady samples.
_MEAN_SECTION = 48  # In samples.
_WINDOW = 4096  # Bytes of a divided page that are split into lines at a time.


@dataclass(slots=True, eq=False)
class Section(Generic[_Series]):
    shape: PageShape[_Series]
    digests: "array[int]"  # Of the text of each of its series.
    stencil: Stencil | None = None  # If each sample is just its series, value and any timestamp, with single spaces.
    end: int | None = None  # The digest of the line that ends it, unless the page's end does.
    bound_label: str | None = None  # As the TYPE line before its end has it.


class _Parsed(dict[bytes, Any]):
    """What each text has been parsed to."""

    def __init__(self, parse: Callable[[bytes], Any]) -> None:
        self._parse = parse

    def __missing__(self, text: bytes) -> Any:
        parsed = self._parse(text)
        if len(self) < MAX_SHARED_LABELS:
            self[text] = parsed
        return parsed


class SectionReader(Generic[_Series]):
    """Reads the sections of one page that have changed. All that is not of their shape goes into page."""

    def __init__(
        self,
        page_format: TextFormat,
        resolve: Resolve[_Series],
        before: list[Section[_Series]],
        body: bytes,
        page: ParsedPage[_Series],
    ) -> None:
        self._format, self._resolve, self._body, self._page = page_format, resolve, body, page
        self._known: dict[int, _Series] = {}
        for section in before:
            self._known.update(zip(section.digests, section.shape.series, strict=True))
        self._names = _Parsed(lines.plain_name)
        self._labels = {label: _Parsed(partial(lines.plain_labels, bound_label=label)) for label in _SEEDS}
        self._is_divided = len(body) > _LARGEST_UNDIVIDED

    def read(self, stream: BytesIO, start: int, bound_label: str | None) -> Section[_Series]:
        """Leaves stream at its end."""
        section = self._section = Section[_Series](PageShape(), array("Q"), bound_label=bound_label)
        self._offset = self._after_sample = start
        self._gaps: list[int] = []
        self._is_regular = True
        try:
            while self._offset <= len(self._body) and section.end is None:
                stream.seek(self._offset)
                self._read_window(stream.readlines(_WINDOW if self._is_divided else -1))
        except PageError as error:
            line, number = self._line(), self._body.count(b"\n", 0, self._offset) + 1
            excerpt = line[:_LONGEST_EXCERPT].decode(errors="backslashreplace")
            self._page.error = f"line {number}: {lines.diagnose(line) or error}: {excerpt!r}"
            return section
        if self._is_regular:
            stream.seek(start)
            section.stencil = Stencil(stream, self._gaps, self._format.read_time, is_last=section.end is None)
        stream.seek(self._offset)
        return section

    def _read_window(self, window: list[bytes]) -> None:
        """Stops early at the section's end."""
        if not window or not window[-1].endswith(b"\n"):
            window[-1:] = [b"\n"]  # The page's last line is never plain: OpenMetrics has no sample there.
        texts = list(map(bytes.rstrip, window, repeat(_NUMBER_AND_END)))
        starts = list(accumulate(map(len, window), initial=self._offset))
        for first, stop, notes in _runs(self._format, window, texts):
            if self._offset == starts[first] < starts[stop] <= starts[first] + _LONGEST_LINE:
                self._read_run(window[first:stop], texts[first:stop], notes)
            while self._offset < starts[min(stop + 1, len(window))] and self._section.end is None:
                self._read_line()
            if self._section.end is not None:
                return

    def _read_run(self, run: list[bytes], texts: list[bytes], notes: list[tuple[int, MetadataLine]]) -> None:
        """If a line turns out not to be plain after all, none is read."""
        section = self._section
        is_sample = [True] * len(run)
        for at, _ in notes:
            is_sample[at] = False
        places = list(compress(count(), is_sample))
        samples, texts = list(compress(run, is_sample)), list(compress(texts, is_sample))
        bound_labels = _bound_labels(section.bound_label, notes, len(samples))
        digests = list(map(xxh3_64_intdigest, texts, map(_SEEDS.__getitem__, bound_labels)))
        if self._is_divided:
            size = next(compress(count(1), map(_ends_section, digests)), len(samples))
            del places[size:], samples[size:], texts[size:], bound_labels[size:], digests[size:]
        values = _decimals(map(bytes.removeprefix, samples, texts))
        if not values or (series := self._plain_series(texts, digests, bound_labels)) is None:
            return
        gaps, samples_before = list(map(len, texts)), len(section.digests)
        gaps[0] += self._offset - self._after_sample
        for notes_before, (at, note) in enumerate(notes):
            if at < places[-1]:  # The others are read with the next sample.
                gaps[at - notes_before] += len(run[at])
                section.shape.metadata.append((samples_before + at - notes_before, note))
        self._gaps += gaps
        self._page.values += values
        section.digests.extend(digests)
        section.shape.series += series
        section.bound_label = bound_labels[-1]
        self._move_past_sample(self._offset + sum(map(len, run[: places[-1] + 1])))

    def _plain_series(
        self, texts: list[bytes], digests: list[int], bound_labels: list[str | None]
    ) -> list[_Series] | None:
        """None unless each is known, or written in the usual way."""
        found: list[Any] = list(map(self._known.get, digests))
        if all(found):
            return found
        is_new = list(map(not_, found))
        new, tables = list(compress(texts, is_new)), map(self._labels.__getitem__, compress(bound_labels, is_new))
        written_names, _, rests = zip(*map(bytes.partition, new, repeat(b"{")), strict=True)
        names, labels = list(map(self._names.__getitem__, written_names)), list(map(getitem, tables, rests))
        if None in names or None in labels:
            return None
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
        """It may go on over further lines, as quoted text may hold raw newlines."""
        line, offset = self._line(), self._offset
        if self._format.ends_with_eof and self._is_end(line):
            self._offset = len(self._body) + 1
            return
        if len(line) > _LONGEST_LINE:
            raise PageError(f"the line is longer than {_LONGEST_LINE} bytes")
        if line[:1] != b"#" and (match := _match_line(self._format.sample, self._body, offset)):
            self._read_sample(match, line)
            self._gaps.append(match.start("value") - self._after_sample)
            self._move_past_sample(match.end() + 1)
            return
        if b'"' in line and (match := _match_line(self._format.note, self._body, offset)) and b"\n" in match[0]:
            line = match[0]
        if note := lines.read_note(self._format, line):
            shape = self._section.shape
            shape.metadata.append((len(shape.series), note))
            if note.word == "TYPE":
                self._section.bound_label = _BOUND_LABELS.get(note.text)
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
            plain = self._plain_series([text], [digest], [self._section.bound_label])
            series = plain[0] if plain else self._read_series(match)
        value = lines.read_number(match["value"])
        extras = match.groupdict() if self._format.ends_with_eof else {}
        if match["time"] and extras.get("junk"):
            raise PageError("expected an exemplar or the end of the line")
        if match["time"]:
            page.times_ms[index] = self._format.read_time(match["time"])
        if extras.get("about"):
            page.exemplars[index] = [lines.read_exemplar(match)]
        self._section.digests.append(digest)
        self._is_regular &= line == b" ".join(filter(None, (match["series"], match["value"], match["time"])))
        self._section.shape.series.append(series)
        page.values.append(value)
        if extras.get("junk"):  # Prometheus has counted the sample by the time that it finds this.
            raise PageError("expected a timestamp, an exemplar or the end of the line")

    def _read_series(self, match: re.Match[bytes]) -> _Series:
        quoted, labels = lines.read_labels(match["braces"] or b"", self._section.bound_label)
        names = [match["name"].decode(), *quoted] if match["name"] else quoted
        if len(names) != 1:
            raise PageError("a sample needs exactly one metric name")
        return self._resolve(match["series"] + b" ", names[0], labels)


def _runs(
    page_format: TextFormat, window: list[bytes], texts: list[bytes]
) -> Iterator[tuple[int, int, list[tuple[int, MetadataLine]]]]:
    """The first line and the stop of each run of lines that look plain, and its notes with their places in it.

    Those are notes, and samples that end in their labels, a space and a decimal. One other line follows each run.
    """
    first, notes = 0, []
    for at in compress(count(), map(not_, map(bytes.endswith, texts, repeat(b"} ")))):
        if note := lines.plain_note(page_format, window[at]) if window[at][0] == _HASH else None:
            notes.append((at - first, note))
        else:
            yield first, at, notes
            first, notes = at + 1, []
    yield first, len(window), notes


def _bound_labels(label: str | None, notes: list[tuple[int, MetadataLine]], samples: int) -> list[str | None]:
    """For each sample of a run, starting with label."""
    labels: list[str | None] = []
    for notes_before, (at, note) in enumerate(notes):
        if note.word == "TYPE" and (new := _BOUND_LABELS.get(note.text)) != label:
            labels += repeat(label, at - notes_before - len(labels))
            label = new
    return labels + [label] * (samples - len(labels))


def _decimals(texts: Iterable[bytes]) -> list[float] | None:
    try:
        values = list(map(float, texts))
    except ValueError:
        return None
    return values if math.isfinite(sum(values)) else None


def _ends_section(digest: int) -> bool:
    """The series choose where sections end, so the same ends are found whatever has come or gone before."""
    return not digest % _MEAN_SECTION


def _match_line(pattern: re.Pattern[bytes], body: bytes, offset: int) -> re.Match[bytes] | None:
    """Raw newlines between quotes do not get round the limit."""
    match = pattern.match(body, offset, offset + _LONGEST_LINE + 1)
    return match if match and match.end() - offset <= _LONGEST_LINE else None

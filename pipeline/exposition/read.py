"""Read a target's pages one after another, doing again only what changed.

A page is a row of sections. Where all the text between a section's numbers is as last time, only the numbers
are read; if that goes for all, the shape is the very same object. In any other section each line is looked up
by its text, and only new ones are parsed.
Text is known by its digest, as keeping it would take more memory than all else about a series.
"""

import math
import re
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from xxhash import xxh3_64_intdigest

from pipeline.exposition import lines
from pipeline.exposition.lines import Format, LabelPairs, Note, PageError, RawExemplar
from pipeline.exposition.native import Native
from pipeline.exposition.stencil import Stencil

_Series = TypeVar("_Series")

# Takes the text that names a series, its name and its labels. Its result stands for the series.
Resolve: TypeAlias = Callable[[bytes, str, LabelPairs], _Series]

_DECIMAL = b"0123456789.eE+-"
_BOUND_LABELS = {"histogram": "le", "summary": "quantile"}
_SEEDS = {None: 0, "le": 1, "quantile": 2}  # The same text is another series where its bound is respelt.
_LONGEST_EXCERPT = 300
_LONGEST_LINE = 1 << 20  # Matching a line can take 50 times its size.
_LARGEST_UNDIVIDED = 256 << 10  # Each section costs about as much as five steady samples.
_MEAN_SECTION = 48  # In samples.
MOST_SHARED_LABELS = 8192  # Lists of labels that are kept during a page, for the sake of lines that repeat them.


class HistogramOptions(NamedTuple):
    native: bool  # Whether a histogram's native form is read.
    keep_classic: bool  # Also where it has a native one.
    custom_buckets: bool  # Whether classic histograms are made native.


@dataclass(slots=True)
class Shape(Generic[_Series]):
    series: list[_Series] = field(default_factory=list)  # One for each sample, in order.
    notes: list[tuple[int, Note]] = field(default_factory=list)  # Each with the number of samples before it.


@dataclass(slots=True)
class Page(Generic[_Series]):
    """With an error, it holds what came before the bad line."""

    shape: Shape[_Series]
    values: list[float]
    times_ms: dict[int, int] = field(default_factory=dict)  # By sample, as are exemplars.
    exemplars: dict[int, list[RawExemplar]] = field(default_factory=dict)
    natives: dict[int, Native] = field(default_factory=dict)  # These samples have no number in values.
    error: str | None = None


@dataclass(slots=True, eq=False)
class _Section(Generic[_Series]):
    shape: Shape[_Series]
    digests: "array[int]"  # Of the text of each of its series.
    stencil: Stencil | None = None  # If each sample is just its series, value and any timestamp, with single spaces.
    end: int | None = None  # The digest of the line that ends it, unless the page's end does.
    bound_label: str | None = None  # As the TYPE line before its end has it.


class Reader(Generic[_Series]):
    def __init__(self, page_format: Format, resolve: Resolve[_Series], most_lines: int) -> None:
        self._format, self._resolve, self._most_lines = page_format, resolve, most_lines
        self._shape: Shape[_Series] = Shape()
        self._sections: list[_Section[_Series]] = []
        self._following: dict[int | None, _Section[_Series]] = {}  # By the end of the section before.

    def read(self, body: bytes) -> Page[_Series]:
        page, stream, untried = Page(self._shape, []), BytesIO(body), self._following.copy()
        sections: list[_Section[_Series]] = []
        by_line, end, bound_label = None, None, None
        while end is not None or not sections:
            section, offset = untried.pop(end, None), stream.tell()
            if not (section and section.stencil and section.stencil.read(stream, page.values, page.times_ms)):
                if by_line is None and len(body) > self._most_lines and body.count(b"\n") > self._most_lines:
                    return Page(Shape(), [], error=lines.too_many_lines(self._most_lines))
                by_line = by_line or _LineReader(self._format, self._resolve, self._sections, body, page)
                section = by_line.read_section(stream, offset, bound_label)
            sections.append(section)
            end, bound_label = section.end, section.bound_label
        if sections != self._sections:
            self._take_up(sections, page)
        return page

    def _take_up(self, sections: list[_Section[_Series]], page: Page[_Series]) -> None:
        shape = _joined([section.shape for section in sections])
        if page.error or shape != self._shape:
            page.shape = shape
        if not page.error:
            self._shape, self._sections = page.shape, sections
            self._following = dict(zip([None, *(section.end for section in sections)], sections, strict=False))


def _joined(parts: list[Shape[_Series]]) -> Shape[_Series]:
    if len(parts) == 1:
        return parts[0]
    shape: Shape[_Series] = Shape()
    for part in parts:
        if part.notes:
            shape.notes += [(len(shape.series) + sample, note) for sample, note in part.notes]
        shape.series += part.series
    return shape


class _LineReader(Generic[_Series]):
    """Reads the sections of one page that have changed. All that is not of their shape goes into page."""

    def __init__(
        self,
        page_format: Format,
        resolve: Resolve[_Series],
        before: list[_Section[_Series]],
        body: bytes,
        page: Page[_Series],
    ) -> None:
        self._format, self._resolve, self._body, self._page = page_format, resolve, body, page
        self._known: dict[int, _Series] = {}
        for section in before:
            self._known.update(zip(section.digests, section.shape.series, strict=True))
        self._labels: dict[tuple[bytes, str | None], LabelPairs] = {}
        self._is_divided = len(body) > _LARGEST_UNDIVIDED
        self._section: _Section[_Series]
        self._is_regular: bool

    def read_section(self, stream: BytesIO, start: int, bound_label: str | None) -> _Section[_Series]:
        """Leaves stream at its end."""
        section = self._section = _Section(Shape(), array("Q"), bound_label=bound_label)
        self._is_regular = True
        body, values, known = self._body, self._page.values, self._known
        series, digests = section.shape.series, section.digests
        gaps, offset, after_sample, seed = [], start, start, _SEEDS[bound_label]
        while offset <= len(body):
            stop = body.find(b"\n", offset)
            line = body[offset:stop] if stop >= 0 else body[offset:]
            text, _, written = line.rpartition(b" ")
            value = _plain_number(written) if stop >= 0 else None
            digest = xxh3_64_intdigest(text, seed)
            if value is not None and (one := known.get(digest) or self._plain_series(text)):
                digests.append(digest)
                series.append(one)
                values.append(value)
                gaps.append(offset + len(text) + 1 - after_sample)
                after_sample = offset = stop + 1
            else:
                try:
                    number_at, offset = self._read_line(line, offset)
                except PageError as error:
                    self._page.error = _located(error, line, body.count(b"\n", 0, offset) + 1)
                    return section
                if not number_at:
                    seed = _SEEDS[section.bound_label]
                    continue
                gaps.append(number_at - after_sample)
                after_sample = offset
            # The series choose where sections end, so the same ends are found whatever has come or gone before.
            if self._is_divided and not digests[-1] % _MEAN_SECTION and offset <= len(body):
                section.end = digests[-1]
                break
        if self._is_regular:
            stream.seek(start)
            section.stencil = Stencil(stream, gaps, self._format.read_time, is_last=section.end is None)
        stream.seek(offset)
        return section

    def _plain_series(self, text: bytes) -> _Series | None:
        """Most new series are written in the usual way, and many have the labels of an earlier line."""
        if not text.endswith(b"}") or len(text) > _LONGEST_LINE // 2:
            return None
        written_name, _, rest = text.partition(b"{")
        if not (name := lines.plain_name(written_name)):
            return None
        key = rest, self._section.bound_label
        if (labels := self._labels.get(key)) is None:
            if (labels := lines.plain_labels(*key)) is None:
                return None
            if len(self._labels) < MOST_SHARED_LABELS:
                self._labels[key] = labels
        return self._resolve(text + b" ", name, labels)

    def _read_line(self, line: bytes, offset: int) -> tuple[int, int]:
        """Where its number starts, or 0; and where the next line does. Quoted text may hold raw newlines."""
        if self._format.ends_with_eof and self._is_end(line, offset):
            return 0, len(self._body) + 1
        if len(line) > _LONGEST_LINE:
            raise PageError(f"the line is longer than {_LONGEST_LINE} bytes")
        if not line.startswith(b"#") and (match := _match_line(self._format.sample, self._body, offset)):
            self._read_sample(match, line)
            return match.start("value"), match.end() + 1
        if b'"' in line and (match := _match_line(self._format.note, self._body, offset)) and b"\n" in match[0]:
            line = match[0]
        if note := lines.read_note(self._format, line):
            shape = self._section.shape
            shape.notes.append((len(shape.series), note))
            if note.word == "TYPE":
                self._section.bound_label = _BOUND_LABELS.get(note.text)
        return 0, offset + len(line) + 1

    def _is_end(self, line: bytes, offset: int) -> bool:
        bytes_left = len(self._body) - offset - len(line)
        if line == b"# EOF" and bytes_left > 1:
            raise PageError("the page goes on after # EOF")
        if line != b"# EOF" and not bytes_left:
            raise PageError("the page does not end with # EOF")
        return line == b"# EOF"

    def _read_sample(self, match: re.Match[bytes], line: bytes) -> None:
        page, text, index = self._page, match["series"], len(self._page.values)
        digest = xxh3_64_intdigest(text, _SEEDS[self._section.bound_label])
        series = self._known.get(digest) or self._plain_series(text) or self._read_series(match)
        value = lines.read_number(match["value"])
        extras = match.groupdict() if self._format.ends_with_eof else {}
        if match["time"] and extras.get("junk"):
            raise PageError("expected an exemplar or the end of the line")
        if match["time"]:
            page.times_ms[index] = self._format.read_time(match["time"])
        if extras.get("about"):
            page.exemplars[index] = [lines.read_exemplar(match)]
        self._section.digests.append(digest)
        self._is_regular &= line == b" ".join(filter(None, (text, match["value"], match["time"])))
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


def _located(error: PageError, line: bytes, number: int) -> str:
    excerpt = line[:_LONGEST_EXCERPT].decode(errors="backslashreplace")
    return f"line {number}: {lines.diagnose(line) or error}: {excerpt!r}"


def _match_line(pattern: re.Pattern[bytes], body: bytes, offset: int) -> re.Match[bytes] | None:
    """Raw newlines between quotes do not get round the limit."""
    match = pattern.match(body, offset, offset + _LONGEST_LINE + 1)
    return match if match and match.end() - offset <= _LONGEST_LINE else None


def _plain_number(text: bytes) -> float | None:
    if text.strip(_DECIMAL):  # Python's float also takes padding, underscores and words.
        return None
    try:
        value = float(text)
    except ValueError:
        return None
    return None if math.isinf(value) else value

"""Read a target's pages one after another, doing again only what changed.

If all the text between the numbers is as last time, only the numbers are read and the shape is the
very same object. Otherwise each line is looked up by its text, and only new ones are parsed.
Text is known by its digest, as keeping it would take more memory than all else about a series.
"""

import math
import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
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


class Reader(Generic[_Series]):
    def __init__(self, page_format: Format, resolve: Resolve[_Series], most_lines: int) -> None:
        self._format, self._resolve, self._most_lines = page_format, resolve, most_lines
        self._shape: Shape[_Series] = Shape()
        self._digests: Sequence[int] = ()  # Of the text of each of the shape's series.
        self._stencil: Stencil | None = None

    def read(self, body: bytes) -> Page[_Series]:
        if self._stencil and (values := self._stencil.numbers(body)) is not None:
            return Page(self._shape, values)
        if len(body) > self._most_lines and body.count(b"\n") > self._most_lines:
            return Page(Shape(), [], error=lines.too_many_lines(self._most_lines))
        current = _Pass(self._format, self._resolve, dict(zip(self._digests, self._shape.series, strict=True)))
        page = current.read(body)
        if page.error is None:
            if page.shape == self._shape:
                page.shape = self._shape
            self._shape, self._digests = page.shape, current.digests
            self._stencil = Stencil(body, current.gaps) if current.is_regular else None
        return page


class _Pass(Generic[_Series]):
    """One line-by-line reading."""

    def __init__(self, page_format: Format, resolve: Resolve[_Series], known: dict[int, _Series]) -> None:
        self._format, self._resolve, self._known = page_format, resolve, known
        self._page: Page[_Series] = Page(Shape(), [])
        self.digests = array("Q")
        self.gaps: list[int] = []  # How many bytes stand between each number and the line of the one before.
        self.is_regular = True  # Whether each sample is its series, a space and a number.
        self._labels: dict[tuple[bytes, str | None], LabelPairs] = {}
        self._bound_label: str | None = None

    def read(self, body: bytes) -> Page[_Series]:
        page, digests, gaps, known = self._page, self.digests, self.gaps, self._known
        series, values = page.shape.series, page.values
        page_lines = body.split(b"\n")
        numbered, offset, after_last_sample, seed = enumerate(page_lines), 0, 0, _SEEDS[None]
        # OpenMetrics needs a newline after each sample, so the last line never is one.
        last_sample_line = len(page_lines) - 1 - self._format.ends_with_eof
        for number, line in numbered:
            text, _, written = line.rpartition(b" ")
            if number <= last_sample_line and (value := _plain_number(written)) is not None:
                digest = xxh3_64_intdigest(text, seed)
                if one := known.get(digest) or self._plain_series(text):
                    digests.append(digest)
                    gaps.append(offset + len(text) + 1 - after_last_sample)
                    series.append(one)
                    values.append(value)
                    after_last_sample = offset = offset + len(line) + 1
                    continue
            try:
                if self._format.ends_with_eof and self._is_end(line, page_lines[number + 1 : number + 3]):
                    break
                if len(line) > _LONGEST_LINE:
                    raise PageError(f"the line is longer than {_LONGEST_LINE} bytes")
                if not line.startswith(b"#") and (match := _match_line(self._format.sample, body, offset)):
                    gaps.append(match.start("value") - after_last_sample)
                    self._read_sample(match, line)
                    after_last_sample = offset = _skip_rest(match[0], numbered) + offset
                else:
                    offset += _skip_rest(self._read_note(body, offset, line), numbered)
            except PageError as error:
                excerpt = line[:_LONGEST_EXCERPT].decode(errors="backslashreplace")
                page.error = f"line {number + 1}: {lines.diagnose(line) or error}: {excerpt!r}"
                break
            seed = _SEEDS[self._bound_label]
        return page

    def _plain_series(self, text: bytes) -> _Series | None:
        """Most new series are written in the usual way, and many have the labels of an earlier line."""
        written_name, _, rest = text.partition(b"{")
        if len(text) > _LONGEST_LINE // 2 or not (name := lines.plain_name(written_name)):
            return None
        key = rest, self._bound_label
        if (labels := self._labels.get(key)) is None:
            if (labels := lines.plain_labels(*key)) is None:
                return None
            if len(self._labels) < MOST_SHARED_LABELS:
                self._labels[key] = labels
        return self._resolve(text + b" ", name, labels)

    def _is_end(self, line: bytes, following: Sequence[bytes]) -> bool:
        if line == b"# EOF" and following not in ([], [b""]):
            raise PageError("the page goes on after # EOF")
        if line != b"# EOF" and not following:
            raise PageError("the page does not end with # EOF")
        return line == b"# EOF"

    def _read_note(self, body: bytes, offset: int, line: bytes) -> bytes:
        """Returns all its text."""
        if b'"' in line and (match := _match_line(self._format.note, body, offset)) and b"\n" in match[0]:
            line = match[0]
        if note := lines.read_note(self._format, line):
            self._page.shape.notes.append((len(self._page.values), note))
            if note.word == "TYPE":
                self._bound_label = _BOUND_LABELS.get(note.text)
        return line

    def _read_sample(self, match: re.Match[bytes], line: bytes) -> None:
        page, text, index = self._page, match["series"], len(self._page.values)
        digest = xxh3_64_intdigest(text, _SEEDS[self._bound_label])
        series = self._known.get(digest) or self._plain_series(text) or self._read_series(match)
        value = lines.read_number(match["value"])
        extras = match.groupdict() if self._format.ends_with_eof else {}
        if match["time"] and extras.get("junk"):
            raise PageError("expected an exemplar or the end of the line")
        if match["time"]:
            page.times_ms[index] = self._format.read_time(match["time"])
        if extras.get("about"):
            page.exemplars[index] = [lines.read_exemplar(match)]
        self.digests.append(digest)
        self.is_regular &= line == b"%s %s" % (text, match["value"])
        page.shape.series.append(series)
        page.values.append(value)
        if extras.get("junk"):  # Prometheus has counted the sample by the time that it finds this.
            raise PageError("expected a timestamp, an exemplar or the end of the line")

    def _read_series(self, match: re.Match[bytes]) -> _Series:
        quoted, labels = lines.read_labels(match["braces"] or b"", self._bound_label)
        names = [match["name"].decode(), *quoted] if match["name"] else quoted
        if len(names) != 1:
            raise PageError("a sample needs exactly one metric name")
        return self._resolve(match["series"] + b" ", names[0], labels)


def _skip_rest(text: bytes, page_lines: Iterator[object]) -> int:
    """A quoted name or a label value may hold raw newlines. Returns how far on the next line starts."""
    for _ in range(text.count(b"\n")):
        next(page_lines)
    return len(text) + 1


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

"""Read a target's pages one after another, doing again only what changed.

If all the text between the numbers is as last time, only the numbers are read and the shape is the
very same object. Otherwise each line is looked up by its text, and only new ones are parsed.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from pipeline.data.batch import Rows
from pipeline.exposition import lines
from pipeline.exposition.lines import Format, LabelPairs, Note, PageError, RawExemplar
from pipeline.exposition.native import Native
from pipeline.golang import parse_float

_Series = TypeVar("_Series")

# Takes the text that names a series, its name and its labels. Its result stands for the series.
Resolve: TypeAlias = Callable[[bytes, str, LabelPairs], _Series]

_DECIMAL = b"0123456789.eE+-"
_NUMERIC = _DECIMAL + b"NaInf"
_BOUND_LABELS = {"histogram": "le", "summary": "quantile"}
_LONGEST_EXCERPT = 300
_LONGEST_LINE = 1 << 20  # Matching a line can take 50 times its size.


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


class _Stencil:
    """The text of a page without its numbers."""

    def __init__(self, prefixes: list[bytes], sample_lines: list[int]) -> None:
        self._prefixes = prefixes
        self._samples = Rows(sample_lines)
        self._fixed_size = sum(map(len, prefixes)) + len(prefixes) - 1

    def numbers(self, page_lines: list[bytes], size: int) -> list[float] | None:
        if len(page_lines) != len(self._prefixes):
            return None
        rests = list(map(bytes.removeprefix, page_lines, self._prefixes))
        texts = self._samples.pick(rests)
        joined = b"".join(rests)
        # The size adds up only if every prefix came off, and then no comment may have grown.
        if len(joined) + self._fixed_size != size or rests.count(b"") != len(rests) - len(texts):
            return None
        try:
            values = list(map(float, texts))
        except ValueError:
            return None
        # Python's float also takes padding, underscores, "+NaN" and 1e999.
        if joined.translate(None, _NUMERIC):
            return None
        if not math.isfinite(sum(values)):
            odd = {text for text, value in zip(texts, values, strict=True) if not math.isfinite(value)}
            return None if any(parse_float(text.decode()) is None for text in odd) else values
        return values


class Reader(Generic[_Series]):
    def __init__(self, page_format: Format, resolve: Resolve[_Series]) -> None:
        self.format = page_format
        self._resolve = resolve
        self._last = _Pass(page_format, resolve, None)
        self._stencil: _Stencil | None = None

    def read(self, body: bytes) -> Page[_Series]:
        page_lines = body.split(b"\n")
        last = self._last.page.shape
        if self._stencil and (values := self._stencil.numbers(page_lines, len(body))) is not None:
            return Page(last, values)
        current = _Pass(self.format, self._resolve, self._last)
        page = current.read(body, page_lines)
        if page.error is None:
            if page.shape == last:
                page.shape = last
            self._stencil = _Stencil(current.prefixes, current.sample_lines) if current.is_regular else None
            self._last = current.remains()
        return page


class _Pass(Generic[_Series]):
    """One line-by-line reading."""

    def __init__(self, page_format: Format, resolve: Resolve[_Series], last: "_Pass[_Series] | None") -> None:
        self._format, self._resolve = page_format, resolve
        self.page: Page[_Series] = Page(Shape(), [])
        self.prefixes: list[bytes] = []
        self.sample_lines: list[int] = []
        self.is_regular = True  # Whether each sample is its series, a space and a number.
        # Series by their text, apart for each label that is respelt; the text is kept to be shared.
        self._known: dict[str | None, dict[bytes, tuple[bytes, _Series]]] = {None: {}, "le": {}, "quantile": {}}
        self._notes: dict[bytes, Note | None] = {}
        self._known_before = last._known if last else self._known
        self._notes_before: Mapping[bytes, Note | None] = last._notes if last else {}
        self._labels: dict[tuple[bytes, str | None], tuple[list[str], LabelPairs]] = {}
        self._bound_label: str | None = None
        self._names: dict[bytes, str] = {}

    def remains(self) -> "_Pass[_Series]":
        """Only what the next pass can use."""
        kept = _Pass(self._format, self._resolve, None)
        kept.page.shape, kept._known, kept._notes = self.page.shape, self._known, self._notes
        return kept

    def read(self, body: bytes, page_lines: list[bytes]) -> Page[_Series]:
        page, prefixes, sample_lines = self.page, self.prefixes, self.sample_lines
        series, values = page.shape.series, page.values
        before, known = self._known_before[None], self._known[None]
        numbered, offset = enumerate(page_lines), 0
        # OpenMetrics needs a newline after each sample, so the last line never is one.
        last_sample_line = len(page_lines) - 1 - self._format.ends_with_eof
        for number, line in numbered:
            cut = line.rfind(b" ") + 1
            entry = before.get(text := line[:cut]) or self._from_known_parts(text)
            if entry and number <= last_sample_line and (value := _plain_number(line[cut:])) is not None:
                known[entry[0]] = entry
                prefixes.append(entry[0])
                sample_lines.append(number)
                series.append(entry[1])
                values.append(value)
                offset += len(line) + 1
                continue
            try:
                if self._format.ends_with_eof and self._is_end(line, page_lines[number + 1 : number + 3]):
                    prefixes += page_lines[number:]
                    break
                offset = self._read_line(body, offset, number, line, numbered) + 1
            except PageError as error:
                excerpt = line[:_LONGEST_EXCERPT].decode(errors="backslashreplace")
                page.error = f"line {number + 1}: {lines.diagnose(line) or error}: {excerpt!r}"
                break
            before, known = self._known_before[self._bound_label], self._known[self._bound_label]
        return page

    def _from_known_parts(self, text: bytes) -> tuple[bytes, _Series] | None:
        """A new series whose name and whose labels were each on an earlier line needs no parsing."""
        written_name, brace, rest = text.partition(b"{")
        name, labels = self._names.get(written_name), self._labels.get((brace + rest[:-1], self._bound_label))
        return (text, self._resolve(text, name, labels[1])) if name and brace and labels and not labels[0] else None

    def _is_end(self, line: bytes, following: Sequence[bytes]) -> bool:
        if line == b"# EOF" and following not in ([], [b""]):
            raise PageError("the page goes on after # EOF")
        if line != b"# EOF" and not following:
            raise PageError("the page does not end with # EOF")
        return line == b"# EOF"

    def _read_line(self, body: bytes, offset: int, number: int, line: bytes, rest: Iterator[object]) -> int:
        """Returns where it ends, which is on a later line if a quoted name or a label value holds a raw newline."""
        if len(line) > _LONGEST_LINE:
            raise PageError(f"the line is longer than {_LONGEST_LINE} bytes")
        if line not in self._notes_before and (match := _match_line(self._format.sample, body, offset)):
            self._read_sample(match, number, line)
            for _ in range(match[0].count(b"\n")):
                next(rest)
            return match.end()
        if b'"' in line and (match := _match_line(self._format.note, body, offset)) and b"\n" in match[0]:
            line, self.is_regular = match[0], False
            for _ in range(line.count(b"\n")):
                next(rest)
        note = self._notes[line] = self._notes_before[line] if line in self._notes_before else self._read_note(line)
        self.prefixes.append(line)
        if note:
            self.page.shape.notes.append((len(self.page.values), note))
            if note.word == "TYPE":
                self._bound_label = _BOUND_LABELS.get(note.text)
        return offset + len(line)

    def _read_note(self, line: bytes) -> Note | None:
        if match := self._format.note.fullmatch(line):
            return lines.read_note(self._format, match)
        if not self._format.skipped.fullmatch(line):
            raise PageError('expected HELP, TYPE, or a sample such as name{label="value"} 1')
        return None

    def _read_sample(self, match: re.Match[bytes], number: int, line: bytes) -> None:
        page, text, index = self.page, match["series"] + b" ", len(self.page.values)
        entry = self._known_before[self._bound_label].get(text) or (text, self._read_series(text, match))
        value = lines.read_number(match["value"])
        extras = match.groupdict() if self._format.ends_with_eof else {}
        if match["time"] and extras.get("junk"):
            raise PageError("expected an exemplar or the end of the line")
        if match["time"]:
            page.times_ms[index] = self._format.read_time(match["time"])
        if extras.get("about"):
            page.exemplars[index] = [lines.read_exemplar(match)]
        self._known[self._bound_label][entry[0]] = entry
        self.prefixes.append(entry[0])
        self.sample_lines.append(number)
        self.is_regular &= line == text + match["value"]
        page.shape.series.append(entry[1])
        page.values.append(value)
        if extras.get("junk"):  # Prometheus has counted the sample by the time that it finds this.
            raise PageError("expected a timestamp, an exemplar or the end of the line")

    def _read_series(self, text: bytes, match: re.Match[bytes]) -> _Series:
        key = match["braces"] or b"", self._bound_label
        quoted, labels = self._labels.get(key) or self._labels.setdefault(key, lines.read_labels(*key))
        names = [match["name"].decode(), *quoted] if match["name"] else quoted
        if len(names) != 1:
            raise PageError("a sample needs exactly one metric name")
        if match["name"]:
            self._names[match["name"]] = names[0]
        return self._resolve(text, names[0], labels)


def _match_line(pattern: re.Pattern[bytes], body: bytes, offset: int) -> re.Match[bytes] | None:
    """Raw newlines between quotes do not get round the limit."""
    match = pattern.match(body, offset, offset + _LONGEST_LINE + 1)
    return match if match and match.end() - offset <= _LONGEST_LINE else None


def _plain_number(text: bytes) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return None if text.translate(None, _DECIMAL) or value in (math.inf, -math.inf) else value

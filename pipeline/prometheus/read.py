"""Reads one target's text pages, and parses only what has changed since the previous page.

A page is divided into sections. If the text between a section's numbers is unchanged, its template reads just the
numbers and exemplars. If that holds for every section, the page has the same PageShape object as before. In a changed
section, each line is looked up by its text, and only new lines are parsed.

We keep only digests of the text, as the text itself would take more memory than everything else about a series.
"""

from io import BytesIO
from typing import Generic, TypeAlias

from pipeline.prometheus import lines
from pipeline.prometheus.lines import MetadataLine, TextFormat
from pipeline.prometheus.page import PageShape, ParsedPage, Resolve, SeriesT
from pipeline.prometheus.sections import Section, SectionReader
from pipeline.runtime.cache import BoundedCache

_Metadata: TypeAlias = list[tuple[int, MetadataLine]]

_MAX_SHARED_BYTES, _BYTES_PER_LINE = 1 << 19, 200
_shared_metadata = BoundedCache[tuple[tuple[int, MetadataLine], ...], _Metadata](_MAX_SHARED_BYTES)

_CHURNING = 3  # Pages in a row that have changed, after which the next is expected to.


class TextReader(Generic[SeriesT]):
    def __init__(self, page_format: TextFormat, resolve: Resolve[SeriesT], max_lines: int) -> None:
        self._format, self._resolve, self._max_lines = page_format, resolve, max_lines
        self._shape: PageShape[SeriesT] = PageShape()
        self._sections: list[Section[SeriesT]] = []
        self._following: dict[int | None, Section[SeriesT]] = {}  # By the previous section's `end`.
        self._changes = 0  # How many pages in a row have had a new shape.

    def read(self, body: bytes) -> ParsedPage[SeriesT]:
        page, stream, untried = ParsedPage(self._shape, []), BytesIO(body), self._following.copy()
        sections: list[Section[SeriesT]] = []
        by_line, end, bound_label = None, None, None
        while end is not None or not sections:
            section, offset = untried.pop(end, None), stream.tell()
            if not (section and section.template and section.template.read(stream, page)):
                if by_line is None and len(body) > self._max_lines and body.count(b"\n") > self._max_lines:
                    return ParsedPage(PageShape(), [], error=lines.too_many_lines(self._max_lines))
                by_line = by_line or SectionReader(
                    self._format, self._resolve, self._sections, body, page, is_churning=self._changes >= _CHURNING
                )
                section = by_line.read(stream, offset, bound_label)
            sections.append(section)
            end, bound_label = section.end, section.bound_label
        if sections != self._sections:
            self._update_shape(sections, page)
        else:
            self._changes = 0
        return page

    def _update_shape(self, sections: list[Section[SeriesT]], page: ParsedPage[SeriesT]) -> None:
        shape = _concatenate([section.shape for section in sections])
        if page.error or shape != self._shape:
            page.shape = shape
        if not page.error:
            if not self._sections:
                shape.metadata = _shared(shape.metadata)
            self._changes = 0 if page.shape is self._shape else self._changes + 1
            self._shape, self._sections = page.shape, sections
            self._following = dict(zip([None, *(section.end for section in sections)], sections, strict=False))


def _shared(metadata: _Metadata) -> _Metadata:
    """Replicas have the same metadata lines in the same places, so their first pages share one list."""
    if known := _shared_metadata.get(key := tuple(metadata)):
        return known
    size = sum([len(line.family) + len(line.text) + _BYTES_PER_LINE for _, line in metadata])
    return _shared_metadata.put(key, metadata, size) if 0 < size < _MAX_SHARED_BYTES else metadata


def _concatenate(parts: list[PageShape[SeriesT]]) -> PageShape[SeriesT]:
    if len(parts) == 1:
        return parts[0]
    shape: PageShape[SeriesT] = PageShape()
    for part in parts:
        if part.metadata:
            shape.metadata += [(len(shape.series) + sample, line) for sample, line in part.metadata]
        shape.series += part.series
    return shape

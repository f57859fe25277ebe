"""Read a target's pages one after another, doing again only what changed.

A page is a row of sections. Where all the text between a section's numbers is as last time, only the numbers
are read; if that goes for all, the shape is the very same object. In any other section each line is looked up
by its text, and only new ones are parsed.
Text is known by its digest, as keeping it would take more memory than all else about a series.
"""

from io import BytesIO
from typing import Generic, TypeVar

from pipeline.prometheus import lines
from pipeline.prometheus.lines import TextFormat
from pipeline.prometheus.page import PageShape, ParsedPage, Resolve
from pipeline.prometheus.sections import Section, SectionReader

_Series = TypeVar("_Series")


class TextReader(Generic[_Series]):
    def __init__(self, page_format: TextFormat, resolve: Resolve[_Series], most_lines: int) -> None:
        self._format, self._resolve, self._most_lines = page_format, resolve, most_lines
        self._shape: PageShape[_Series] = PageShape()
        self._sections: list[Section[_Series]] = []
        self._following: dict[int | None, Section[_Series]] = {}  # By the end of the section before.

    def read(self, body: bytes) -> ParsedPage[_Series]:
        page, stream, untried = ParsedPage(self._shape, []), BytesIO(body), self._following.copy()
        sections: list[Section[_Series]] = []
        by_line, end, bound_label = None, None, None
        while end is not None or not sections:
            section, offset = untried.pop(end, None), stream.tell()
            if not (section and section.stencil and section.stencil.read(stream, page.values, page.times_ms)):
                if by_line is None and len(body) > self._most_lines and body.count(b"\n") > self._most_lines:
                    return ParsedPage(PageShape(), [], error=lines.too_many_lines(self._most_lines))
                by_line = by_line or SectionReader(self._format, self._resolve, self._sections, body, page)
                section = by_line.read(stream, offset, bound_label)
            sections.append(section)
            end, bound_label = section.end, section.bound_label
        if sections != self._sections:
            self._take_up(sections, page)
        return page

    def _take_up(self, sections: list[Section[_Series]], page: ParsedPage[_Series]) -> None:
        shape = _joined([section.shape for section in sections])
        if page.error or shape != self._shape:
            page.shape = shape
        if not page.error:
            self._shape, self._sections = page.shape, sections
            self._following = dict(zip([None, *(section.end for section in sections)], sections, strict=False))


def _joined(parts: list[PageShape[_Series]]) -> PageShape[_Series]:
    if len(parts) == 1:
        return parts[0]
    shape: PageShape[_Series] = PageShape()
    for part in parts:
        if part.metadata:
            shape.metadata += [(len(shape.series) + sample, note) for sample, note in part.metadata]
        shape.series += part.series
    return shape

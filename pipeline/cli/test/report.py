"""Formats test results as text and as JUnit XML."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pipeline.cli.test.checks import Mismatch

# XML 1.0 cannot hold most of these even as references, and some are terminal control codes.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Failure(NamedTuple):
    place: str
    mismatch: Mismatch


class CaseResult(NamedTuple):
    file: str
    name: str  # Empty if the file itself cannot be used.
    failures: Sequence[Failure] = ()
    notes: Sequence[str] = ()
    error: str = ""  # Why it could not be run.
    seconds: float = 0.0

    @property
    def verdict(self) -> str:
        return "ERROR" if self.error else "FAIL" if self.failures else "ok"


def result_text(result: CaseResult) -> str:
    heading = f"{result.verdict:6}{result.file}" + (f": {result.name}" if result.name else "")
    return _printable("\n".join([heading, *(f"      {line}" for line in _details(result))]))


def summary(results: Sequence[CaseResult]) -> str:
    verdicts = Counter(result.verdict for result in results)
    others = {"failed": verdicts["FAIL"], "could not be run": verdicts["ERROR"]}
    return ", ".join([f"{verdicts['ok']} passed", *(f"{count} {words}" for words, count in others.items() if count)])


def junit_xml(results: Sequence[CaseResult]) -> bytes:
    root = Element("testsuites", _totals(results))
    for file, grouped in groupby(results, key=lambda result: _printable(result.file)):
        of_file = list(grouped)
        suite = SubElement(root, "testsuite", _totals(of_file), name=file)
        for result in of_file:
            name, seconds = _printable(result.name) or file, f"{result.seconds:.3f}"
            case = SubElement(suite, "testcase", classname=file, name=name, time=seconds)
            details = _printable("\n".join(_details(result)))
            if result.verdict != "ok":
                message = result.error or f"expected {result.failures[0].mismatch.expected}"
                SubElement(case, "error" if result.error else "failure", message=_printable(message)).text = details
            elif details:
                SubElement(case, "system-out").text = details
    indent(root)
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _details(result: CaseResult) -> Iterator[str]:
    yield from result.error.splitlines()
    for place, mismatch in result.failures:
        yield place
        parts = {"expected": [mismatch.expected], "actual": mismatch.actual, "nearest": mismatch.nearest}
        for title, lines in (parts | {"hint": mismatch.hints}).items():
            yield from (f"  {'' if index else title + ':':10}{line}" for index, line in enumerate(lines))
    yield from (f"note: {note}" for note in dict.fromkeys(result.notes))


def _totals(results: Sequence[CaseResult]) -> dict[str, str]:
    verdicts = Counter(result.verdict for result in results)
    counts = {"tests": len(results), "failures": verdicts["FAIL"], "errors": verdicts["ERROR"]}
    seconds = sum(result.seconds for result in results)
    return {key: str(count) for key, count in counts.items()} | {"time": f"{seconds:.3f}"}


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)

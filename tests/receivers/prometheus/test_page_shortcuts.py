"""Each fast path of the text parser gives the same result as the full grammar."""

import random
import tracemalloc
from operator import is_not
from unittest import mock

import pytest

from pipeline.prometheus import lines
from pipeline.prometheus.read import TextReader
from tests.fuzz.exposition import scraped
from tests.support.peers import TEXT

PIECES = [b"a", b"le", b"_9", b"=", b'"', b'="', b'",', b",", b"}", b'"}', b" ", b"\\", b"1.50", b"\xc3\xa9", b"\xff"]
NUMBERS = [
    b"0",
    b"17",
    b"-0",
    b"2.5e3",
    b"NaN",
    b"+Inf",
    b"+NaN",
    b"1_0",
    b"1e999",
    b"",
    b" 1",
    b"1 2",
    b"1\r",
    b"0x10",
    b"inf",
]


def reader(page_format=lines.TEXT):
    return TextReader(page_format, lambda *series: series, 1000)


def by_grammar(page_format, body):
    """With no name taken for plain, a new reader parses every line with the full grammar. No setting does that."""
    with mock.patch.object(lines, "plain_name", return_value=None):
        return reader(page_format).read(body)


@pytest.mark.parametrize("page_format", [lines.TEXT, lines.OPENMETRICS], ids=["text", "openmetrics"])
def test_plain_labels_are_valid_and_mean_what_the_grammar_says(page_format):
    chance, taken = random.Random(1), 0
    for _ in range(20_000):
        parts = [b"a", b'="', b"x", b'",', b"le", b'="', b"1", b'"}']
        for _ in range(chance.randrange(4)):
            at = chance.randrange(len(parts) + 1)
            parts[at : at + chance.randrange(2)] = [chance.choice(PIECES)]
        rest, bound = b"".join(parts), chance.choice([None, "le"])
        if (labels := lines.plain_labels(rest + b" ", bound)) is not None:
            taken += 1
            assert page_format.sample.match(b"m{%s 1\n" % rest)["braces"] == b"{" + rest
            assert lines.read_labels(b"{" + rest, bound) == ([], labels)
    assert 5000 < taken < 15_000


@pytest.mark.parametrize("page_format", [lines.TEXT, lines.OPENMETRICS], ids=["text", "openmetrics"])
@pytest.mark.parametrize("third", [b'a{x="22"} %s', b'a{x="22"} 7 %s'], ids=["plain", "timestamp"])
def test_a_page_reads_the_same_after_any_other(page_format, third):
    chance, used, reused = random.Random(2), reader(page_format), 0
    template = b'# TYPE a gauge\na{x="1"} %s\n' + third + b"\n# HELP b Has 5\nb %s\n# EOF\n"
    last = None
    for _ in range(1000):
        body = template % tuple(chance.choices(NUMBERS, [10] * 6 + [1] * 9, k=3))
        if chance.random() < 0.3:
            at = chance.randrange(len(body))
            body = body[:at] + chance.choice([b"", b"7", b"\n"]) + body[at + chance.choice([0, 1, 99]) :]
        page = used.read(body)
        assert repr(page) == repr(by_grammar(page_format, body)), body
        reused, last = reused + (page.shape is last), page.shape
    assert reused > 30


def test_series_that_come_go_and_repeat_are_sent_the_same_without_memoizing():
    chance = random.Random(3)
    pool = [b"# TYPE h histogram", b"# TYPE h gauge", b"h_count 2", b'h_bucket{le="1"} 1', b'h_bucket{le="1.0"} 1']
    pool += [b'm{a="%d"} 1' % number for number in range(4)] + [b'm{a="1",a="1"} 1', b'm{a="1",b=""} 2']
    for _ in range(150):
        pages = [b"\n".join(chance.choices(pool, k=chance.randrange(1, 7))) + b"\n" for _ in range(3)]
        pages, job = chance.choices(pages, k=6), chance.choice([0, 3])
        assert scraped(pages, TEXT, job, memoize=True) == scraped(pages, TEXT, job, memoize=False), pages


@pytest.mark.parametrize("page_format", [lines.TEXT, lines.OPENMETRICS], ids=["text", "openmetrics"])
def test_a_large_page_reads_the_same_after_any_other(page_format):
    chance, used = random.Random(4), reader(page_format)
    rows = [b'h_bucket{le="%d",pad="%s"} 1' % (number, b"x" * 1000) for number in range(300)]
    extras = [b"# TYPE h histogram", b"# TYPE h gauge", b"m 1 5", b"m NaN", *rows[::20]]
    for turn in range(40):
        at = chance.randrange(len(rows))
        rows[at : at + chance.randrange(2)] = chance.choices(extras, k=chance.randrange(2))
        body = b"\n".join(rows).replace(b"} 1", b"} %d" % turn**2) + b"\n# EOF\n"
        if turn % 4 == 3:  # Cut off at the end of a line, where a section may end too.
            body = body[: body.rindex(b"\n", 0, len(body) - chance.randrange(20_000))]
        assert repr(used.read(body)) == repr(by_grammar(page_format, body))


def test_one_new_series_on_a_large_page_has_few_lines_parsed():
    """A constant value stays the same float object until its line is parsed again."""
    rows, used = [b'm{pod="pod-%d",pad="%s"} 1\n' % (number, b"x" * 300) for number in range(900)], reader()
    *_, before = [used.read(b"".join(rows)).values for _ in range(3)]
    page = used.read(b"".join([*rows[:400], b'm{pod="new"} 2\n', *rows[400:]]))
    assert page.values == [1] * 400 + [2] + [1] * 500
    assert 0 < sum(map(is_not, before, page.values[:400] + page.values[401:])) < 300


def test_ever_new_long_help_is_not_kept():
    tracemalloc.start()
    try:
        for number in range(100):
            scraped([b"# HELP m %d%s\nm 1\n" % (number, b"x" * 200_000)], TEXT, 0, memoize=True)
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert kept < 20 << 20, "20 MB of text went through, in several forms"


@pytest.mark.parametrize("end", [b"", b"\n", b"\n# A comment\n"])
def test_a_value_that_has_long_been_constant_is_seen_to_change(end):
    chance = random.Random(5)
    for _ in range(40):
        used, texts = reader(), chance.choices(NUMBERS[:6], k=8)
        for _ in range(30):
            for at in (3, *chance.choices(range(8), k=chance.random() < 0.2)):
                texts[at] = chance.choice(NUMBERS[:6])
            body = b"\n".join(b'm{a="%d"} %s' % pair for pair in enumerate(texts)) + end
            assert repr(used.read(body).values) == repr([float(text) for text in texts])

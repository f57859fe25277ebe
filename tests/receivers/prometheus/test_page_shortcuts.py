"""Each fast path of the text parser gives the same result as the full grammar."""

import random
import re
import tracemalloc
from operator import is_not
from unittest import mock

import pytest

from pipeline.prometheus import lines, sections
from pipeline.prometheus.read import TextReader
from receivers.prometheus.convert.label_sets import LabelSet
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
    """With no run taken for plain, a new reader parses every line with the full grammar. No setting does that."""
    with mock.patch.object(sections, "read_tails", return_value=None):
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


TAIL_PIECES = [*PIECES, *NUMBERS, b" # ", b"# ", b" # {", b"} ", b"{", b"\n", b"\t", b'\\"', b"9" * 19, b"1e16", b"nan"]
SERIES = [b'a_total{x="1"}', b"b_total", b"c{}", b'd{x=" # {} 1"}', b'e{x="\\"} ",}', b'{"f.g",x="} 2"}']
EXEMPLAR_LABELS = [b'trace_id="%032x"' % 7, b'span_id="abc"', b'Trace_ID=""', b'who="\xc3\xa9 } # "', b'"a.b"="\\n"']


def random_tail(chance, *, has_exemplars):
    parts = [chance.choice(NUMBERS[:6]), *chance.choice([[], [], [b" ", b"%d" % chance.randrange(2000)]])]
    if has_exemplars and chance.random() < 0.6:
        labels = b",".join(chance.choices(EXEMPLAR_LABELS, [9, 9, 3, 3, 1], k=chance.randrange(4)))
        parts += b" # ", b"{", *re.split(b'(")', labels), b"}", b" ", chance.choice(NUMBERS[:6])
        parts += chance.choice([[], [b" ", b"1700000000.%d" % chance.randrange(9999)], [b" ", b"-0.0015"]])
    for _ in range(chance.choices([0, 1, 2], [14, 2, 1])[0]):
        at = chance.randrange(len(parts) + 1)
        parts[at : at + chance.randrange(2)] = chance.choices(TAIL_PIECES, k=chance.randrange(2))
    return b"".join(parts)


@pytest.mark.parametrize("page_format", [lines.TEXT, lines.OPENMETRICS], ids=["text", "openmetrics"])
def test_timestamps_and_exemplars_read_as_the_grammar_says(page_format):
    chance, used, failed = random.Random(6), reader(page_format), 0
    for turn in range(1500):
        has_exemplars = page_format is lines.OPENMETRICS or turn % 20 == 0
        body = b"".join(b"%s %s\n" % (one, random_tail(chance, has_exemplars=has_exemplars)) for one in SERIES)
        expected = by_grammar(page_format, body + b"# EOF\n")
        assert repr(used.read(body + b"# EOF\n")) == repr(expected), body
        assert repr(reader(page_format).read(body + b"# EOF\n")) == repr(expected), body
        failed += bool(expected.error)
    assert 250 < failed < 1250


def test_exemplars_that_come_go_and_change_leave_the_lines_unparsed():
    used = reader(lines.OPENMETRICS)
    tails = [b"1", b'2 # {a="b"} 3', b'4 5 # {z="",long="value"} 6 7.5', b"8"]
    first = used.read(b"m_total 0\n# EOF\n")
    with mock.patch.object(sections.SectionReader, "read", side_effect=AssertionError):
        pages = [used.read(b"m_total %s\n# EOF\n" % tail) for tail in tails]
    assert all(page.shape is first.shape for page in pages)
    assert [(page.values, page.times_ms, page.exemplars.by_sample()) for page in pages] == [
        ([1], {}, {}),
        ([2], {}, {0: [([("a", "b")], 3, None)]}),
        ([4], {0: 5000}, {0: [([("long", "value"), ("z", "")], 6, 7500)]}),
        ([8], {}, {}),
    ]


def test_an_exemplar_cannot_make_a_known_line_too_long():
    used = reader(lines.OPENMETRICS)
    pages = [used.read(b'm_total 1 # {a="%s"} 1\n# EOF\n' % (b"x" * size)) for size in (1, 1 << 20)]
    assert pages[0].error is None
    assert "the line is longer than" in pages[1].error


BOUNDS = [b"1", b"1.0", b"2.50", b"+Inf", b"x", b"", b'1",b="2', b'1\\"', b'1"', b"\xff"]
AROUND_BOUNDS = [
    b'{le="%s"}',
    b'{a="1",le="%s"}',
    b'{a="1",le="%s",z="1"}',
    b'{a="1",le="%s",z="2"}',
    b'{a="1",quantile="%s"}',
    b'{quantile="0.5",le="%s"}',
    b'{le="%s",le=""}',
    b'{pod="own",job="",le="%s",otel_scope_name="s"}',
]


def bucket_page(chance):
    rows = []
    for kind in chance.choices([b"histogram", b"summary", b"gauge"], [3, 1, 1], k=2):
        name = b"m%d" % len(rows)
        rows.append(b"# TYPE %s %s" % (name, kind))
        for around in chance.choices(AROUND_BOUNDS, k=3):
            bounds = chance.choices(BOUNDS, [9] * 4 + [2, 2, 1, 1, 0.2, 0.2], k=3)
            rows += [name + b"_bucket" * (kind == b"histogram") + around % bound + b" 1" for bound in bounds]
    return b"\n".join(rows) + b"\n"


def test_a_bucket_has_the_same_labels_after_another_as_alone():
    chance = random.Random(7)
    for _ in range(300):
        body, job = bucket_page(chance), chance.choice([0, 2])
        assert repr(reader().read(body)) == repr(by_grammar(lines.TEXT, body)), body
        usual = scraped([body], TEXT, job, memoize=True)
        with mock.patch.object(LabelSet, "siblings", return_value=lambda _: None):
            assert usual == scraped([body], TEXT, job, memoize=True), body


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

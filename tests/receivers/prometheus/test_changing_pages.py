"""Pages that change, and the pages of replicas, are sent the same with the conversion's fast paths as without."""

import random

import pytest

from pipeline.otlp.encode import encode_batch
from pipeline.otlp.split import split_into
from receivers.prometheus.convert.converter import ScrapeConverter
from receivers.prometheus.convert.scrape_cache import ScrapeCache
from receivers.prometheus.target import make_target
from tests.fuzz.exposition import job_and_target
from tests.support.peers import TEXT

# Each family has its type, and the lines of one point. @ stands for the point's labels.
FAMILIES = {
    "g": ("gauge", ["g{@}"]),
    "c_total": ("counter", ["c_total{@}"]),
    "t": ("counter", ["t_total{@}", "t_created{@}"]),
    "h": ("histogram", ['h_bucket{@,le="0"}', 'h_bucket{@,le="2"}', 'h_bucket{@,le="+Inf"}', "h_sum{@}", "h_count{@}"]),
    "i": ("histogram", ['i_bucket{le="1",@}', 'i_bucket{le="+Inf",@}', "i_created{@}"]),
    "s": ("summary", ['s{@,quantile="0.5"}', "s_sum{@}", "s_count{@}"]),
    "target_info": ("gauge", ["target_info{@}"]),
}
RESPELLINGS = [
    ('"0"', '"-0"'), ('"2"', '"3"'), ('"2"', '"2.0"'), ('"2"', '"0"'), ('"2"', '"x"'), ('"2"', '"NaN"'), ("le=", "el="),
    ("histogram", "summary"), ("counter", "gauge"), ("_count", "_sum"), ("_count", ""), ("Help", "Other"),
    ("{", '{otel_scope_name="x",'), ("{", '{otel_scope_name="y",'), ("{", '{job="other",'), ("{", '{empty="",'),
    ("{", '{a="2",'), ("{", '{b="h_count",'), ("{", '{b="g",'), ("} 7", "} 7 1700000000000"), ("} 7", "} 0"),
    ('"2"', '""'), ("{", '{le="5",'), ("{", '{quantile="1",'), ("} 7", "} x"), ("p1", "p2"),
]  # fmt: skip


def page(chance, families, pods):
    lines = []
    for family in families:
        kind, point = FAMILIES[family]
        lines += [f"# HELP {family} Help", f"# TYPE {family} {kind}"]
        lines += [line.replace("@", f'name="p{pod}"') + " 7" for pod in pods for line in point]
    for _ in range(chance.choice([0, 0, 1, 1, 3])):
        at, (old, new) = chance.randrange(len(lines)), chance.choice(RESPELLINGS)
        match chance.randrange(8):
            case 0:
                lines.insert(chance.randrange(len(lines)), lines.pop(at))
            case 1:
                del lines[at]
            case 2:
                lines.insert(at, chance.choice(lines).replace(old, new))
            case 3 | 4:
                lines = [line.replace(old, new) for line in lines]
            case _:
                lines[at : at + 5] = [line.replace(old, new) for line in lines[at : at + 5]]
    return "\n".join([*lines, ""]).encode()


def sent(job, address, pages, *, memoize):
    converter, results = ScrapeConverter(job, make_target(job, address, {}), ScrapeCache(), memoize=memoize), []
    for turn, body in enumerate(pages):
        batch, error, losses = converter.convert(converter.read(body, TEXT), 1_700_000_000_000 + turn, 0.01)
        results.append((encode_batch(batch), error, losses))
    return results, encode_batch(converter.end_of_run_staleness(1))


@pytest.mark.parametrize("settings", range(4))
def test_replicas_whose_pages_are_alike_or_nearly_alike(settings):
    chance, (job, _) = random.Random(settings), job_and_target(settings)
    for _ in range(8):
        families = chance.sample(list(FAMILIES), 2)
        for replica in range(20):
            pages = [page(chance, families, [1, pod]) for pod in chance.sample(range(2, 9), 2)]
            pages += pages[-1:]
            address = f"node-{replica}:80"
            assert sent(job, address, pages, memoize=True) == sent(job, address, pages, memoize=False), pages


@pytest.mark.parametrize("settings", range(4))
def test_pods_that_come_and_go(settings):
    chance, (job, _) = random.Random(settings), job_and_target(settings)
    for _ in range(25):
        families, pods, pages = chance.sample(list(FAMILIES), 2), list(range(chance.choice([2, 4, 12]))), []
        for _ in range(6):
            at = chance.randrange(len(pods))
            pods[at : at + chance.randrange(len(pods))] = chance.sample(range(20, 900), chance.randrange(1, 3))
            pages += [page(chance, families, pods)] * chance.randrange(1, 3)
        assert sent(job, "node:80", pages, memoize=True) == sent(job, "node:80", pages, memoize=False), pages


def test_replicas_that_differ_only_in_the_lines_that_a_rule_drops():
    job, _ = job_and_target(3)
    for dropped in range(3):
        pages = [b"kept 1\n" + b"".join(b'm{a="2",n="%d"} 9\n' % number for number in range(dropped + 1))]
        assert sent(job, "node:80", pages, memoize=True) == sent(job, "node:80", pages, memoize=False)


def test_a_page_of_many_scopes_splits_into_many_batches_in_order():
    job, target = job_and_target(0)
    converter = ScrapeConverter(job, target, ScrapeCache(), memoize=True, reports=False)
    body = b"".join(b'm{otel_scope_name="%d"} %d\n' % (number, number) for number in range(200))

    parts = list(split_into(converter.convert(converter.read(body, TEXT), 1, 0.01).batch, 7))

    expected = [list(range(200))[at : at + 7] for at in range(0, 200, 7)]
    assert [list(chunk.values) for [chunk] in (part.chunks for part in parts)] == expected
    assert [[int(scope.name) for scope, _ in part.chunks[0].layout.scopes] for part in parts] == expected

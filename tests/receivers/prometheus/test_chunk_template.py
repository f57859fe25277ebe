"""A chunk template's fast path gives the same rows as its compound points do one by one."""

import math
import random

import pytest

from pipeline.data.attributes import Attributes
from pipeline.data.batch import Rows
from pipeline.data.layout import Descriptor, Layout, MetricLayout, MetricType, Resource, Scope, ScopeLayout
from receivers.prometheus.convert.chunk_template import ChunkTemplate
from receivers.prometheus.convert.columns import ValueColumn
from receivers.prometheus.convert.metadata import SampleRole
from receivers.prometheus.convert.points import CompoundPoint, Member
from receivers.prometheus.losses import SampleLosses

LIVE, STALE = range(40), range(40, 50)
EXTREMES = [math.nan, math.inf, -math.inf, -0.5, -0.0, 0.5, 2.0**63, 2.0**64, 1e300]


def members_of(rng, kind):
    """Samples rise with their indices, so buckets in this order never decrease."""
    samples = sorted(rng.sample(STALE if rng.random() < 0.2 else LIVE, 8))
    if kind in (MetricType.GAUGE, MetricType.SUM):
        members = [Member(samples[-1], SampleRole.VALUE, None)]
    else:
        bounds = [1.0, 2.5, 7.0, math.inf][rng.randrange(5) :]
        members = [Member(sample, SampleRole.BOUND, bound) for sample, bound in zip(samples, bounds, strict=False)]
        totals = [Member(samples[-1], SampleRole.COUNT, None), Member(samples[-2], SampleRole.SUM, None)]
        members += totals[: rng.randint(1, 2)]
    if rng.random() < 0.5:
        members.append(Member(samples[-3], SampleRole.CREATED, None))
    return rng.sample(members, len(members))


def expected_rows(compounds, samples):
    for compound in compounds:
        try:
            yield compound.value(samples), 9, compound.start_time(samples), int(compound.is_stale), ()
        except ValueError:
            continue


@pytest.mark.parametrize("times", [{}, {99: 1}], ids=["no timestamps", "a timestamp elsewhere"])
def test_a_template_gives_the_same_rows_as_its_compound_points(times):
    rng, kinds = random.Random(1), [MetricType.GAUGE, MetricType.SUM, MetricType.HISTOGRAM, MetricType.SUMMARY]
    for _ in range(200):
        compounds = [
            CompoundPoint("m", kind, members_of(rng, kind), STALE) for kind in rng.choices(kinds, k=rng.randint(1, 6))
        ]
        metrics = tuple(MetricLayout(Descriptor("m", one.kind), (Attributes({}),)) for one in compounds)
        needed = {
            row: one
            for row, one in enumerate(compounds)
            if one.kind not in kinds[:2] or len(one.samples) > 1 or rng.random() < 0.3
        }
        layout = Layout(Resource(), (ScopeLayout(Scope(), metrics),))
        template = ChunkTemplate(layout, Rows(one.samples[0] for one in compounds), ValueColumn(needed), STALE)
        for scale, share_extreme in ((1.0, 0), (1.0, 0), (1.7, 0), (1.7, 0.03), (2.0**59, 0), (3.0, 0.3), (3.0, 0)):
            samples = [rng.choice(EXTREMES) if rng.random() < share_extreme else one * scale for one in LIVE] + [
                math.nan
            ] * 10
            expected, losses = list(expected_rows(compounds, samples)), SampleLosses()

            chunk = template.fill(samples, 9, times, None, losses)

            assert repr(list(chunk.rows(0, chunk.layout.size)) if chunk else []) == repr(expected)
            assert bool(losses) == (len(expected) < len(compounds))

"""`from_context` under memoization. The recordings of `request_metadata` cover its sources."""

import gc
from functools import partial

from pipeline.data.batch import Batch
from pipeline.data.layout import Layout
from pipeline.data.metadata import Metadata
from pipeline.otlp.decode import decode_request
from pipeline.processing.actions import Action, compile_actions
from pipeline.processing.memoize import runner_for_request
from pipeline.processing.step import Level, Part, ProblemCounts, Step
from tests.support.otlp import gauges


def live_layouts():
    gc.collect()
    return sum(isinstance(one, Layout) for one in gc.get_objects())


def step_for(edit):
    return Step(Level.DATAPOINT, lambda at: edit(at.point.attributes), Part.POINT_ATTRIBUTES, Part.POINT_ATTRIBUTES)


def layout_after(step, chunk, value):
    batch = Batch([chunk], "metrics", metadata=Metadata([("id", value)]))
    layout = runner_for_request(step, batch, memoize=True)(chunk, ProblemCounts()).layout
    assert [point.to_dict()["id"] for metric in layout.metrics() for point in metric.points] == [value] * 2
    return layout


def test_values_that_repeat_reuse_their_layout_and_others_leave_little_behind():
    step = compile_actions([Action(action="upsert", key="id", from_context="id")], step_for)
    run = partial(layout_after, step, decode_request(gauges(a=[1.0, 2.0])).chunks[0])
    assert [run("a"), run("b")] == [run("a"), run("b")]

    before = live_layouts()
    for number in range(300):
        run(str(number))

    assert live_layouts() - before <= 8

"""Writes Prometheus's JSON in small pieces, because one `json.dumps` of a large result would hold the GIL."""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from exporters.keda_scaler.prometheus_api.errors import ApiError, ErrorType
from pipeline.gocompat.floats import float_text, plain_float_text
from pipeline.promql.histogram import NativeHistogram
from pipeline.promql.labels import Labels
from pipeline.promql.values import Matrix, Sample, SampledSeries, Value, Vector

MAX_ANSWER_SIZE = 32 << 20
_POINTS_PER_PIECE = 200
_BYTES_PER_PAUSE = 4_000
_MAX_ANNOTATIONS = 10

to_json = json.JSONEncoder(separators=(",", ":")).encode
_sorted_json = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode


class Reply(NamedTuple):
    data: Iterable[str]  # Pieces of JSON.
    warnings: Sequence[str] = ()
    infos: Sequence[str] = ()


def success_body(reply: Reply, pause: Callable[[], None] = lambda: None) -> bytes:
    body, pause_at = io.BytesIO(), _BYTES_PER_PAUSE
    body.write(b'{"status":"success","data":')
    for piece in reply.data:
        body.write(piece.encode())
        if (size := body.tell()) >= pause_at:
            if size > MAX_ANSWER_SIZE:
                cause = f"the answer is larger than {MAX_ANSWER_SIZE >> 20} MiB; select fewer series, or set a limit"
                raise ApiError(ErrorType.EXECUTION, cause)
            pause_at = size + _BYTES_PER_PAUSE
            pause()
    for kind, texts in (("warning", reply.warnings), ("info", reply.infos)):
        if shown := list(islice(texts, _MAX_ANNOTATIONS)):
            if omitted := len(texts) - len(shown):
                shown.append(f"{omitted} more {kind} annotations omitted")
            body.write(f',"{kind}s":{to_json(shown)}'.encode())
    body.write(b"}")
    return body.getvalue()


def error_body(error: ApiError) -> bytes:
    return to_json({"status": "error", "errorType": error.type, "error": str(error)}).encode()


def array_json(items: Iterable[str]) -> Iterator[str]:
    yield "["
    for index, item in enumerate(items):
        yield f",{item}" if index else item
    yield "]"


def labels_json(labels: Labels) -> str:
    return _sorted_json(labels)


def result_json(value: Value, time: int) -> Iterator[str]:
    if isinstance(value, Matrix):
        yield '{"resultType":"matrix","result":['
        for index, series in enumerate(value.series):
            yield "," if index else ""
            yield from _series_json(series)
        yield "]"
    elif isinstance(value, dict):
        yield '{"resultType":"vector","result":'
        yield from array_json(_vector_items(value, _time_text(time)))
    else:
        # Prometheus writes these two with no exponent, and no zeros at the end of the time.
        kind, text = ("string", value) if isinstance(value, str) else ("scalar", plain_float_text(value))
        yield f'{{"resultType":"{kind}","result":[{plain_float_text(time / 1000)},{to_json(text)}]'
    yield "}"


def _vector_items(vector: Vector, time: str) -> Iterator[str]:
    for labels, sample in vector.items():
        key = "histogram" if isinstance(sample, NativeHistogram) else "value"
        yield f'{{"metric":{labels_json(labels)},"{key}":[{time},{_sample_json(sample)}]}}'


def _series_json(series: SampledSeries) -> Iterator[str]:
    yield f'{{"metric":{labels_json(series.labels)}'
    for key, wants_histograms, per_piece in (("values", False, _POINTS_PER_PIECE), ("histograms", True, 1)):
        points = (
            f"[{_time_text(time)},{_sample_json(sample)}]"
            for time, sample in zip(series.times, series.values, strict=True)
            if isinstance(sample, NativeHistogram) is wants_histograms
        )
        if first := next(points, ""):
            yield f',"{key}":[{first}'
            while piece := ",".join(islice(points, per_piece)):
                yield f",{piece}"
            yield "]"
    yield "}"


def _sample_json(sample: Sample) -> str:
    if not isinstance(sample, NativeHistogram):
        return _float_json(sample)
    buckets = ",".join(
        f"[{one.boundary_rule},{_float_json(one.lower)},{_float_json(one.upper)},{_float_json(one.population)}]"
        for one in sample.buckets()
    )
    totals = f'"count":{_float_json(sample.count)},"sum":{_float_json(sample.sum)}'
    return f'{{{totals},"buckets":[{buckets}]}}' if buckets else f"{{{totals}}}"


def _float_json(number: float) -> str:
    text = repr(float(number))
    if "e" in text or "n" in text:  # Python and Go differ only in exponents, infinities and NaN.
        text = float_text(number, smallest=-6, largest=20)
    return f'"{text.removesuffix(".0")}"'


def _time_text(time: int) -> str:
    seconds, rest = divmod(abs(time), 1000)
    sign = "-" if time < 0 else ""
    return f"{sign}{seconds}.{rest:03}" if rest else f"{sign}{seconds}"

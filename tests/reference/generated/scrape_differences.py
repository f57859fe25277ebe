"""Finds the pages on which we differ from the Collector on purpose, by the series that they have after relabelling.

It uses our reader and rules, but nothing that makes points of samples.
"""

import json
from collections import defaultdict

from pipeline.config.decode import Decoder
from pipeline.config.node import Node
from pipeline.errors import SettingError
from pipeline.gocompat import parse_float
from receivers.prometheus.config.settings import PrometheusSettings
from receivers.prometheus.convert.converter import ScrapeConverter
from receivers.prometheus.convert.scrape_cache import ScrapeCache
from receivers.prometheus.convert.series import RejectedSeries, ScrapedSeries
from receivers.prometheus.job import ScrapeJob
from receivers.prometheus.target import make_target

_SUFFIXES = ("_bucket", "_count", "_sum", "_total", "_info", "_created")
_OWN_SUFFIXES = {
    "counter": _SUFFIXES,
    "histogram": ("_bucket", "_count", "_sum", "_created"),
    "summary": ("_count", "_sum", "_created"),
    "gaugehistogram": ("_bucket",),
    "info": ("_info",),
}
_BOUNDS = {"histogram": "le", "summary": "quantile"}
_FAR_AHEAD_MS = 4 * 10**12


def until_comparable(make_case):
    """Draws again while the case has a recorded difference."""

    def make(rng):
        while _has_difference(spec := make_case(rng)):
            pass
        return spec

    return make


def _has_difference(spec):
    try:
        pages = _read(spec)
    except SettingError:  # Both must refuse it.
        return False
    limit, types = spec["job"].get("sample_limit"), defaultdict(set)
    for page in filter(None, pages):
        if limit and any(time > _FAR_AHEAD_MS for time in page.times_ms.values()):
            return True
        if _has_count_out_of_range(page):
            return True
        for _, note in page.shape.metadata:
            types[note.family] |= {note.text} if note.word == "TYPE" else set()
    before = {}
    for page in pages:
        samples = list(_accepted(page))[:limit] if page else []
        if any(_is_misfiled(one, types) for one, _ in samples) or (page and _has_late_type(page)):
            return True
        points = _points(samples, types)
        if any(_is_odd(kind, parts) for (kind, *_), parts in points.items()):
            return True
        for key, parts in before.items():
            gone = {part[:2] for part in parts} - {part[:2] for part in points.get(key, ())}
            if gone and (key in points or ("_created", "") in gone):
                return True
        before = points
    return False


def _read(spec):
    """None stands for an answer that is no page."""
    written = {"job_name": "case", **json.loads(json.dumps(spec["job"]).replace("$$", "$"))}
    config = {"config": {"global": spec.get("global", {}), "scrape_configs": [written]}}
    settings = Decoder(warn=print).block(PrometheusSettings, Node.of(config, "case"), ())
    job = ScrapeJob(settings.config.scrape_configs[0], settings)
    converter = ScrapeConverter(job, make_target(job, "node-1:9400", spec["labels"]), ScrapeCache(), memoize=False)
    pages = []
    for entry in spec["pages"]:
        answer = {"format": spec["format"], **({"body": entry} if isinstance(entry, str) else entry)}
        content_type = "application/openmetrics-text" if answer["format"] == "openmetrics" else "text/plain"
        pages.append(None if "status" in answer else converter.read(answer["body"].encode(), content_type).page)
    return pages


def _accepted(page):
    """Each series with its timestamp."""
    for sample, one in enumerate(page.shape.series):
        if isinstance(one, RejectedSeries):
            return
        if isinstance(one, ScrapedSeries):
            yield one, page.times_ms.get(sample)


def _split(name):
    suffix = next((one for one in _SUFFIXES if name.endswith(one)), "")
    return name.removesuffix(suffix), suffix


def _is_misfiled(series, types):
    """The Collector forgets the type of a renamed sample, and takes any suffix for a part of the family."""
    if series.original_name in types or _split(series.original_name)[0] in types:
        return True
    base, suffix = _split(series.name)
    if not suffix or base not in types:
        return False
    if suffix == "_created" and "counter" in types[base] and f"{base}_total" in types:
        return True
    return any(suffix not in _OWN_SUFFIXES.get(kind, ()) for kind in types[base] or {"unknown"})


def _has_count_out_of_range(page):
    readings = zip(page.shape.series, page.values, strict=False)
    counts = (value for one, value in readings if isinstance(one, ScrapedSeries) and one.name.endswith("_count"))
    return not all(0 <= count < 2**64 for count in counts)


def _has_late_type(page):
    """Whether a family is declared after one of its samples."""
    for place, note in page.shape.metadata:
        earlier = (one.name for one in page.shape.series[:place] if isinstance(one, ScrapedSeries))
        if note.word == "TYPE" and any(note.family in (name, _split(name)[0]) for name in earlier):
            return True
    return False


def _points(samples, types):
    """The suffix, the bound and the timestamp of each sample, by the point that it is a part of."""
    points = defaultdict(list)
    for one, time in samples:
        base, suffix = (one.name, "") if one.name in types else _split(one.name)
        for kind in types.get(base, set()) & {"counter", *_BOUNDS}:
            labels = one.labels.to_dict()
            bound = labels.pop(_BOUNDS.get(kind), "")
            points[kind, base, *labels.items()].append((suffix, bound, time))
    return points


def _is_odd(kind, parts):
    """Whether it has no count at one time with the rest, one bound twice, or a bucket that is not called so."""
    has_mixed_times = len({time for _, _, time in parts}) > 1
    if kind == "counter":
        return has_mixed_times and any(suffix == "_created" for suffix, _, _ in parts)
    bounds = [str(parse_float(bound)) for suffix, bound, _ in parts if bound and suffix in ("", "_bucket")]
    has_bare_bucket = kind == "histogram" and any(bound and not suffix for suffix, bound, _ in parts)
    has_count = any(suffix == "_count" for suffix, _, _ in parts)
    return has_mixed_times or not has_count or len(set(bounds)) < len(bounds) or has_bare_bucket

"""Whether all that the targets said has arrived: each series with its labels, its `svc` and its value, once."""

import itertools

from tests.benchmarks.pages import attached, series_labels


class RunError(Exception):
    """The run cannot be trusted."""


def check_arrivals(workload, targets, due, arrived):
    """`due` has, for each target, the scrapes that it served before the window closed. Later ones may be cut short."""
    if strangers := {name for name, scrapes in arrived.items() if scrapes} - {target.instance for target in targets}:
        raise RunError(f"points arrived from {strangers.pop()}, which is no target")
    for target, count in zip(targets, due, strict=True):
        scrapes = [samples for _, samples in sorted(arrived[target.instance].items())]
        if not count:
            raise RunError(f"target {target.page.node} was never scraped")
        if not next(_expected(workload, target)):  # The filter drops its whole page.
            if scrapes:
                raise RunError(f"target {target.page.node}: unexpected {_shown(scrapes[0][0][0])}")
            continue
        if len(scrapes) < count:
            raise RunError(f"target {target.page.node}: only {len(scrapes)} of {count} scrapes arrived")
        for scrape, expected in enumerate(itertools.islice(_expected(workload, target), count)):
            samples = scrapes[scrape]
            if len(samples) != len(expected) or dict(samples) != expected:
                place = (
                    f"target {target.page.node}, scrape {scrape + 1} ({len(scrapes)} of {len(target.times)} arrived)"
                )
                raise RunError(f"{place}: {_difference(samples, expected)}")


def _expected(workload, target):
    page, before, keys, kept = target.page, None, [], []
    if page.signal != "metrics":
        yield from map(page.expected, itertools.count())
    for scrape in itertools.count():
        if (label_sets := page.label_sets(scrape)) != before:
            before, keys = label_sets, _keys(workload, target, label_sets)
            kept = [not workload.names or name in workload.names for name, _ in keys]
        samples = itertools.compress(zip(keys, page.values(scrape), strict=True), kept)
        if workload.dropped_value is not None:
            samples = (sample for sample in samples if sample[1] != workload.dropped_value)
        if workload.divides_values:
            samples = ((key, value / 100) for key, value in samples)
        yield dict(samples)


def _keys(workload, target, label_sets):
    label_sets = [attached(labels, target.labels) for labels in label_sets]
    if workload.derives_svc:
        label_sets = [labels | {"svc": labels.get("exported_pod", "").rsplit("-", 2)[0]} for labels in label_sets]
    if workload.divides_values:
        label_sets = [labels | {"team": labels["svc"].replace("model", "team")} for labels in label_sets]
    for labels in label_sets:
        labels["(scope)"] = labels.pop("otel_scope_name", "")
    bounds = {line.le for line in target.page.lines}
    texts = {le: [series_labels(labels | {"le": le}) for labels in label_sets] for le in bounds}
    return [(line.name, text) for line in target.page.lines for text in texts[line.le]]


def _difference(samples, expected):
    found = dict(samples)
    for key, value in expected.items():
        if key not in found:
            return f"missing {_shown(key)}"
        if found[key] != value:
            return f"{found[key]} in place of {value} for {_shown(key)}"
    extra = found.keys() - expected.keys()
    return f"unexpected {_shown(extra.pop())}" if extra else "a point arrived twice"


def _shown(key):
    return "{}{{{}}}".format(*key) if key else "bucket"


def missed_scrapes(targets, interval, start, end):
    """Turns between start and end that a target was not asked in, or over half an interval late."""
    missed = 0
    for target in targets:
        times = [moment for moment in target.times if moment <= end]
        gaps = [later - earlier for earlier, later in itertools.pairwise([*times, end]) if later > start]
        missed += sum(max(0, round(gap / interval) - 1) for gap in gaps)
        missed += max(0, round(((times[0] if times else end) - start) / interval) - 1)
    return missed

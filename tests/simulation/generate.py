"""A history from a seed."""

from random import Random

from tests.simulation.cluster import LOADS, LONG_AGO, Cluster
from tests.simulation.events import possible_events
from tests.simulation.world import History, Query, Setup, Span

_INTERVALS = (1, 2, 5, 5, 10, 10, 15, 15, 15, 30, 30, 30, 60, 60, 120, 300)
_LAYOUTS = ("in process", "in process", "in process", "single", "pair", "pair", "sharded", "sharded", "per node")
_LABELS = {
    "dcgm": ("UUID", "UUID", "UUID", "UUID", "svc"),
    "direct": ("target", "page"),
    "sidecar": ("resource", "point"),
    "sdk": ("service.instance.id", "worker.id", "k8s.pod.name", "service.namespace", "scope"),
}
_POLLS = 32


def generate(seed: int) -> History:
    random = Random(seed)
    setup = _setup(random)
    # Warm-up and the window take as long at any interval, but short intervals must not cost too many scrapes.
    length = min(120 + 60 * setup.interval, 400 + 20 * setup.interval)
    history = History(seed, setup, length, scalers=[Span(0.005, length)])
    has_skew = not setup.in_process and random.random() < 0.5
    cluster = Cluster(history, random, has_skew=has_skew, has_mixed_intervals=random.random() < 0.15)
    for _ in range(random.randint(0, 3 if setup.interval > 2 else 1)):
        cluster.add_node(LONG_AGO)
    for _ in range(random.choice((0, 1, 1, 2, 2, 3, 4) if setup.interval > 2 else (1, 2))):
        cluster.start_pod(LONG_AGO, random.choice(LOADS)).set_load(-1000, random.choice(LOADS))
    events = possible_events(setup)
    for at in sorted(cluster.between(0.05 * length, 0.75 * length) for _ in range(random.randint(1, 6))):
        random.choice(events)(cluster, at + 0.003)
    history.events.sort(key=lambda event: event[0])
    step = length / _POLLS
    history.polls = [cluster.between(poll * step, (poll + 0.9) * step) + 0.007 for poll in range(_POLLS)]
    history.queries = [Query("sum", "last_one"), Query(random.choice(("count", "max", "avg")), "last_one")]
    history.queries.append(Query("sum", "avg"))
    if setup.labels != "svc":  # Counters that have the same labels cannot be told apart.
        history.queries.append(Query("sum", "rate"))
    return history


def _setup(random: Random) -> Setup:
    kind = random.choice(("dcgm", "dcgm", "dcgm", "direct", "direct", "sidecar", "sdk"))
    layout = random.choice(_LAYOUTS) if kind in {"dcgm", "direct"} else "per pod"
    interval, is_remote = random.choice(_INTERVALS), layout != "in process"
    return Setup(
        kind,
        layout,
        interval,
        keeps_up=kind != "sdk" and random.random() < 0.7,
        labels=random.choice(_LABELS[kind]),
        is_delta=kind == "sdk" and random.random() < 0.5,
        is_go=kind == "sidecar" and random.random() < 0.5,
        max_series=random.randint(3, 12) if random.random() < 0.03 else None,
        delay=random.choice((0.02, min(1, interval / 10))) if is_remote else 0,
        late_share=0.03 if is_remote and random.random() < 0.3 else 0,
    )

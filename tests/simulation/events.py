"""What can happen to a cluster. An event does nothing where it does not apply."""

from collections.abc import Callable
from dataclasses import replace
from math import inf

from tests.simulation.cluster import LOADS, Cluster
from tests.simulation.world import Setup, Span

Event = Callable[[Cluster, float], None]


def possible_events(setup: Setup) -> list[Event]:
    """One that is listed twice is twice as likely."""
    events = [change_load, change_load, go_idle, scale_up, spread, scale_down, scale_to_zero, roll]
    events += [lose_node, restart_scaler, restart_scaler]
    if setup.kind != "sdk":
        events += [fail_targets] * 3
    if setup.kind != "dcgm":
        events += [reset_counter]
    if setup.labels == "UUID":
        events += [lose_row, replace_exporter] * 2
    if not setup.in_process:
        events += [cut_off] if setup.kind == "sdk" else [cut_off, restart_collector]
    if setup.layout == "sharded":
        events += [hand_over] * 4
    return events


def _outage_end(cluster: Cluster, at: float) -> float:
    """From less than one scrape to well past the window."""
    interval = cluster.setup.interval
    return at + cluster.between(
        0.5 * interval, cluster.random.choice((3 * interval, 60 + 4 * interval, 300 + 8 * interval))
    )


def change_load(cluster: Cluster, at: float) -> None:
    if pods := cluster.running(at):
        pod, load = cluster.random.choice(pods), cluster.random.choice(LOADS)
        pod.set_load(at, load)
        cluster.note(at, f"{pod.name} has load {load}")


def go_idle(cluster: Cluster, at: float) -> None:
    pods = cluster.running(at)
    for pod in [*pods, cluster.history.pods[0]]:
        pod.set_load(at, 0)
    cluster.note(at, "all load stops")
    if pods and cluster.random.random() < 0.3:
        burst = at + cluster.between(1, 150 + 3 * cluster.setup.interval)
        pods[0].set_load(burst, 400)
        pods[0].set_load(burst + 1, 0)
        cluster.note(burst, f"{pods[0].name} has load 400 for a second, then 0")


def scale_up(cluster: Cluster, at: float) -> None:
    cluster.start_pod(at, cluster.random.choice(LOADS))


def spread(cluster: Cluster, at: float) -> None:
    if 0 < len(pods := cluster.running(at)) < 4:
        share = sum(pod.load(at) for pod in pods) / (len(pods) + 2)
        cluster.note(at, f"the load spreads over two more pods, {share:g} each")
        for pod in pods:
            pod.set_load(at, share)
        cluster.start_pod(at, share)
        cluster.start_pod(at, share)


def scale_down(cluster: Cluster, at: float) -> None:
    if pods := cluster.running(at):
        cluster.end_pod(cluster.random.choice(pods), at, is_killed=cluster.random.random() < 0.2)


def scale_to_zero(cluster: Cluster, at: float) -> None:
    for pod in cluster.running(at):
        cluster.end_pod(pod, at)
    other = cluster.history.pods[0]
    if other.end == inf and cluster.random.random() < 0.3:  # Then the metrics may have no series left.
        cluster.end_pod(other, at)


def roll(cluster: Cluster, at: float) -> None:
    for pod in cluster.running(at)[:3]:
        load = pod.load(at)
        cluster.end_pod(pod, at)
        cluster.start_pod(at, load)
        at += cluster.between(0.1, 2 * cluster.setup.interval)


def reset_counter(cluster: Cluster, at: float) -> None:
    if pods := cluster.running(at):
        pod = cluster.random.choice(pods)
        pod.set_load(at + 0.5, pod.load(at))
        pod.set_load(at + 0.01, 0)
        pod.resets.append(at + 0.01)
        cluster.note(at, f"the server in {pod.name} restarts, and counts from 0")


def fail_targets(cluster: Cluster, at: float) -> None:
    targets, end = cluster.listed(at), _outage_end(cluster, at)
    for target in cluster.random.sample(targets, min(len(targets), cluster.random.choice((1, 1, 2, 3, 9)))):
        target.outages.append(Span(at, end))
        cluster.note(at, f"{target.address} fails until {end:.1f}", end)


def lose_row(cluster: Cluster, at: float) -> None:
    if pods := cluster.running(at):
        pod, end = cluster.random.choice(pods), _outage_end(cluster, at)
        cluster.history.missing_rows.setdefault((pod.node, pod.gpu), []).append(Span(at, end))
        cluster.note(at, f"the GPU of {pod.name} has no row until {end:.1f}", end)


def replace_exporter(cluster: Cluster, at: float) -> None:
    if targets := cluster.listed(at):
        old = cluster.random.choice(targets)
        old.end = at + cluster.between(0, 3 * old.interval)
        new = cluster.add_target(old.node, at + cluster.between(0, cluster.random.choice((1, 8)) * old.interval))
        if fails := cluster.random.random() < 0.5:
            old.outages.append(Span(at, inf))
        text = (
            f"{old.address} {'fails, and ' * fails}is dropped at {old.end:.1f}; {new.address} starts at {new.start:.1f}"
        )
        cluster.note(at, text, max(old.end, new.start))


def lose_node(cluster: Cluster, at: float) -> None:
    if len(cluster.nodes) < 2:
        return
    node, dropped = cluster.random.choice(cluster.nodes[1:]), _outage_end(cluster, at)
    pods = [pod for pod in cluster.history.pods if pod.node == node and pod.end > at]
    targets = [target for target in cluster.history.targets if target.node == node and target.end > at]
    if any(one.start > at for one in pods + targets):
        return
    cluster.nodes.remove(node)
    cluster.note(at, f"node {node} vanishes; discovery drops its targets at {dropped:.1f}", dropped)
    for pod in pods:
        load = pod.load(at)
        cluster.end_pod(pod, at, is_killed=True)
        if cluster.random.random() < 0.7:
            cluster.start_pod(at + cluster.between(0, 30 + 3 * cluster.setup.interval), load)
    for target in targets:
        target.outages.append(Span(at, inf))
        target.end = dropped
    for run in cluster.agents[node].runs if node in cluster.agents else ():
        run.end = min(run.end, at)


def cut_off(cluster: Cluster, at: float) -> None:
    collectors, end = cluster.history.collectors, _outage_end(cluster, at)
    for collector in collectors if cluster.random.random() < 0.4 else [cluster.random.choice(collectors)]:
        collector.cuts.append(Span(at, back := end + cluster.between(0, 25)))
        fate = "queued" if collector.has_queue else "lost"
        cluster.note(at, f"requests of {collector.runs[-1].address} are {fate} until {back:.1f}", back)


def restart_collector(cluster: Cluster, at: float) -> None:
    collector = cluster.random.choice(cluster.history.collectors)
    old, back = collector.runs[-1], _outage_end(cluster, at)
    if old.start > at or old.end < inf:
        return
    keeps_address = cluster.setup.layout == "per pod" or cluster.random.random() < 0.5
    collector.runs.append(new := replace(old, start=back) if keeps_address else cluster.new_process(back))
    old.end = at
    cluster.note(at, f"collector {old.address} is killed, and is back at {back:.1f} as {new.address}", back)


def hand_over(cluster: Cluster, at: float) -> None:
    if targets := [target for target in cluster.listed(at) if len(cluster.assignments_of(target)) == 1]:
        target = cluster.random.choice(targets)
        old = cluster.assignments_of(target)[0]
        other = next(one for one in cluster.history.collectors if one is not old.collector)
        # Each collector asks the allocator in its own time.
        old.end, start = (at + cluster.between(0, cluster.random.choice((1, 30, 60))) for _ in range(2))
        cluster.assign(target, other, start)
        text = f"{target.address} leaves its collector at {old.end:.1f}, and joins the other at {start:.1f}"
        cluster.note(at, text, max(old.end, start))


def restart_scaler(cluster: Cluster, at: float) -> None:
    history = cluster.history
    back = at + cluster.random.choice((1, 5, 20, 60, 310))
    if history.scalers[-1].start > at or back > history.length:
        return
    history.scalers[-1:] = [Span(history.scalers[-1].start, at), Span(back, history.length)]
    cluster.note(at, f"the scaler stops, and is back at {back:.1f}", back)
    for collector in history.collectors:
        if collector.has_queue and not cluster.setup.in_process:
            collector.cuts.append(Span(at, back + cluster.between(0, 25)))  # It retries with backoff.

"""A history in words."""

from itertools import groupby

from tests.simulation.collectors import Report, reports_to
from tests.simulation.generate import generate
from tests.simulation.oracle import Violation
from tests.simulation.run import Outcome
from tests.simulation.world import SERVICE, Answer, History


def short_account(outcome: Outcome) -> str:
    """All that happened up to the first violation."""
    history, first = generate(outcome.seed), outcome.violations[0]
    lines = [(at, text) for at, text in history.events if at <= first.answer.at]
    return _account(history, [*lines, (first.answer.at, _violation(history, first))])


def full_account(outcome: Outcome, *, with_reports: bool = False) -> str:
    history = generate(outcome.seed)
    lines = list(history.events)
    for at, answers in groupby(outcome.answers, key=lambda answer: answer.at):
        values = ", ".join(f"{answer.query} {_value(answer)}" for answer in answers)
        lines.append((at, f"  poll: true total {_true_total(history, at):g}; {values}"))
    lines += [(one.answer.at, _violation(history, one)) for one in outcome.violations]
    for scaler in history.scalers if with_reports else ():
        lines += [(report.arrived, _report(report)) for report in reports_to(history, scaler)]
    return _account(history, sorted(lines, key=lambda line: line[0]))


def _account(history: History, lines: list[tuple[float, str]]) -> str:
    setup = history.setup
    traits = [setup.kind, setup.layout, f"labels: {setup.labels}", "with up" if setup.keeps_up else "no up"]
    traits += [name for name in ("is_delta", "is_go") if getattr(setup, name)]
    traits += [f"{name} {value}" for name in ("max_series", "delay", "late_share") if (value := getattr(setup, name))]
    head = [f"seed {history.seed}: {', '.join(traits)}"]
    for target in history.targets:
        pods = [target.pod] if target.pod else [pod for pod in history.pods if pod.node == target.node]
        names = ", ".join(pod.name + (f" (load {pod.load(0):g})" if pod.start < 0 else "") for pod in pods)
        runs = [run for one in history.assignments if one.target is target for run in one.collector.runs]
        senders = ", ".join(
            dict.fromkeys(run.address + (f" (clock {run.skew:+g} s)" if run.skew else "") for run in runs)
        )
        via = "" if setup.in_process else f", via {senders}"
        head.append(f"  {target.address} every {target.interval:g} s{via}: {names or 'no pod'}")
    return "\n".join(head + [f"{at:9.1f}  {text}" for at, text in lines])


def _true_total(history: History, at: float) -> float:
    return sum(pod.load(at) for pod in history.pods if pod.service == SERVICE)


def _value(answer: Answer) -> str:
    return "UNAVAILABLE" if answer.value is None else f"{answer.value:.6g}"


def _violation(history: History, violation: Violation) -> str:
    kind, answer, (low, high) = violation
    got = _value(answer) + (f" ({answer.cause})" if answer.cause else "")
    truth = f"true total {_true_total(history, answer.at):g}, allowed {low:.6g} to {high:.6g}"
    return f"VIOLATION of {kind}: {answer.query} gave {got}; {truth}"


def _report(report: Report) -> str:
    rows = [row.pod.name for row in report.rows if row.pod] + [
        f"stale {row.pod.name}" for row in report.stale if row.pod
    ]
    return (
        f"    {report.process.address}: {report.target.address} {report.status} at {report.taken:.1f} {' '.join(rows)}"
    )

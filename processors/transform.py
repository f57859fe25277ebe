"""Changes telemetry with OTTL statements."""

from collections.abc import Iterator, Sequence

from ottl_grammar.groups import ErrorMode, Group, statement_step
from pipeline.component import Context
from pipeline.config.settings import Settings, require
from pipeline.data.signals import ALL_SIGNALS, Signal
from pipeline.errors import within
from pipeline.processing.staleness.processor import StalenessTrackingProcessor
from pipeline.processing.step import Step
from pipeline.rule_stats.registry import UNCOUNTED, RuleLocation


class StatementGroup(Group):
    UNSUPPORTED = {"shared_cache": ""}

    statements: tuple[str, ...] = ()


class TransformSettings(Settings):
    UNSUPPORTED = {"profile_statements": "profiles are not carried", "flatten_data": "", "flatten": ""}

    error_mode: ErrorMode = "ignore"
    metric_statements: tuple[str | StatementGroup, ...] = ()
    log_statements: tuple[str | StatementGroup, ...] = ()
    trace_statements: tuple[str | StatementGroup, ...] = ()


class TransformProcessor(StalenessTrackingProcessor):
    Settings = TransformSettings
    SIGNALS = ALL_SIGNALS

    def __init__(self, settings: TransformSettings, context: Context) -> None:
        steps = {}
        for signal in ALL_SIGNALS:  # Statements for other signals are compiled only to validate them.
            key = f"{signal.removesuffix('s')}_statements"
            location = context.rules.under(key) if signal == context.signal else UNCOUNTED
            with within(key):
                steps[signal] = list(_steps(getattr(settings, key), settings.error_mode, location, signal))
        super().__init__(context, steps[context.signal])


def _steps(
    items: Sequence[str | StatementGroup], error_mode: str, location: RuleLocation, signal: Signal
) -> Iterator[Step]:
    groups = [item for item in items if isinstance(item, StatementGroup)]
    for index, group in enumerate(groups):
        require(items[index] is group, "a plain statement cannot come before a group; put it in a group too", index)
        with within(index):
            if group.statements:
                yield statement_step(group, group.statements, error_mode, location.under(index), signal=signal)
    # Plain statements are one group with one context, although the YAML has no key for it.
    if flat := [item for item in items if isinstance(item, str)]:
        yield statement_step(Group(), flat, error_mode, location, first=len(groups), signal=signal)

"""Configs and batches for embedded collectors."""

import logging

from pipeline import BatchView


def looped(processors=None, signals=("metrics",), **exporter):
    """From the program, through the processors, and back to it."""
    sections = {"receivers": {"app": None}, "processors": processors or {}, "exporters": {"app": exporter}}
    route = {name: list(ids) for name, ids in sections.items()}
    return {**sections, "service": {"pipelines": dict.fromkeys(signals, route)}}


def routed(receivers=None, exporters=None, processors=None):
    """One metrics pipeline, whose ends are the program's unless others are given."""
    sections = {
        "receivers": receivers or {"app": None},
        "processors": processors or {},
        "exporters": exporters or {"app": None},
    }
    return {**sections, "service": {"pipelines": {"metrics": {name: list(ids) for name, ids in sections.items()}}}}


def unchanged(batch):
    return batch


def gauge(value, name="load"):
    batch = BatchView()
    batch.add(name, value)
    return batch


def values(batches):
    return [point.value for batch in batches for point in batch.points()]


class SdkHandler(logging.Handler):
    """From `logging` to the SDK: a scope for each logger, and extras as attributes."""

    _USUAL = {*vars(logging.makeLogRecord({})), "message"}

    def __init__(self, provider):
        super().__init__()
        self._provider = provider

    def emit(self, record):
        extras = {key: value for key, value in vars(record).items() if key not in self._USUAL}
        logger = self._provider.get_logger(record.name)
        logger.emit(body=record.getMessage(), severity_text=record.levelname, attributes=extras)

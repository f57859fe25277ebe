"""The scaler's in-memory store: recent samples, and the health of the sources that sent them.

A batch enters through `ingest`. `identity` finds its sources, `plan` maps its rows to series, and `write` appends the
samples. A query calls `Store.select` and `state.state_of`. `sweep` expires old data. `feed` joins all that to a
running component. Nothing else here does I/O or reads a clock: the caller passes the time.

PromQL enters through `querier`. `view` finds the series, `naming` and `peers` give their labels, and `samples` reads
them. `history` decides how much each metric keeps, and `trim` drops the rest.

Times are whole microseconds. `now`, `*_at` and `*_since` are on our monotonic clock. `time` and `*_time` are a
sender's timestamps, which `timeline` shifts so that several collectors agree.

- source: a scrape target or an OTLP sender. A sender, in `timeline`, is one of the collectors that report a source.
- round: one scrape or one export of a source. A page is the body of one scrape, and a marker is a staleness marker.
- interval: the time between a source's rounds.
- cadence: the time between its requests. It exceeds the interval when a batch processor sends rounds together.
- live, held, ended: a series is current; keeps its last value because of a fault; or no longer exists.
- never read: a target that has been down ever since the store started, so that its series are unknown.
- handed over: another collector now scrapes the target. A rival is a new source that may have replaced this one.
- moved attribute: one that a processor moved from points to the resource, so that one scrape has several resources.
- frozen: a series whose page repeats one timestamp. A redundant series is the same reading by a second route.
- arrays: a series' `times` and `values`, which the scaler's answer rules read. They cover the metric's window: the
  retention, or more if a trigger asks for it.
- archive: what only PromQL reads of a series: older samples, markers, and the values that the arrays skip.
- history: how long a metric's samples are kept, in the arrays or the archive. The floor is what every metric keeps.
- retired: a series that has left the store's tables. Its archive stays for the history, outside `max_series`.
- peers, twins: sources that show the same job and instance; series that would show the same labels.
"""

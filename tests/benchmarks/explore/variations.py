"""Departures from a plain workload, in which text pages of gauges and counters go through `batch` to OTLP over gRPC.

A workload takes at most one from each table. In a config, `${env:...}` is what the run provides.
"""

_HISTOGRAMS, _EVERY_KIND = ("histogram",), ("gauge", "counter", "histogram", "summary")

# Fields of `Shape`.
INPUTS = {
    "plain": {},
    "openmetrics": {"format": "openmetrics", "kinds": _EVERY_KIND},
    "protobuf": {"format": "protobuf"},
    "protobuf-histograms": {"format": "protobuf", "kinds": ("histogram", "summary")},
    "histograms": {"kinds": _HISTOGRAMS},
    "summaries": {"kinds": ("summary",)},
    "timestamps": {"timestamps": True},
    "created": {"format": "openmetrics", "kinds": ("counter", "histogram"), "created": True},
    "counter-exemplars": {"format": "openmetrics", "exemplars": True},
    "nan": {"nan": True},
    "long-labels": {"note": "registry.example.com/team/server@sha256:" + "0123456789abcdef" * 16},
    "escaped-labels": {"note": 'C:\\data\\"a b"} 1\nnext'},
    "utf8-labels": {"note": "Zürich 東京 🚀"},
    "shuffled": {"shuffled": True},
    "flapping": {"flapping": True},
    "churn": {"churn": True},
    "histogram-churn": {"kinds": _HISTOGRAMS, "churn": True},
    "tiny-targets": {"targets": 200, "samples": 4},
    "gzip": {"gzip": True},
    "otlp": {"format": "otlp"},
    "otlp-gzip": {"format": "otlp", "gzip": True},
    "otlp-json": {"format": "otlp-json", "targets": 4},
    "otlp-integers": {"format": "otlp", "integers": True},
    "otlp-histograms": {"format": "otlp", "kinds": _HISTOGRAMS, "samples": 5000},
    "otlp-summaries": {"format": "otlp", "kinds": ("summary",), "samples": 2500},
    "otlp-deltas": {
        "format": "otlp",
        "kinds": ("counter", "histogram"),
        "delta": True,
        "flapping": True,
        "samples": 2500,
    },
    "otlp-exemplars": {"format": "otlp", "exemplars": True},
    "otlp-shuffled": {"format": "otlp", "shuffled": True},
    "otlp-tiny-requests": {"format": "otlp", "targets": 200, "samples": 4},
}

# A job's `metric_relabel_configs`. They do not apply to OTLP.
RELABELLING = {
    "relabel-drop": [{"source_labels": ["app"], "regex": "app-[0-4]", "action": "drop"}],
    "relabel-replace": [
        {
            "source_labels": ["namespace", "replica"],
            "regex": "(.*);(.*)-.*",
            "target_label": "id",
            "replacement": "$$1/$$2",
        },
        {"regex": "name(.*)", "action": "labelmap"},
        {"regex": "namespace", "action": "labeldrop"},
        {"source_labels": ["replica"], "modulus": 8, "target_label": "shard", "action": "hashmod"},
    ],
}


def _statements(*statements):
    return {"transform": {"metric_statements": list(statements)}}


def _operation(**operation):
    transform = {"include": "^app_", "match_type": "regexp", "action": "update", "operations": [operation]}
    return {"metrics_transform": {"transforms": [transform]}}


PROCESSORS = {
    "attributes": {
        "attributes": {"actions": [{"key": "zone", "value": "a", "action": "insert"}, {"key": "app", "action": "hash"}]}
    },
    "resource": {"resource": {"attributes": [{"key": "cluster", "value": "west", "action": "upsert"}]}},
    "filter-labels": {"filter": {"metrics": {"datapoint": ['IsMatch(attributes["app"], "[0-4]$$")']}}},
    "filter-values": {"filter": {"metrics": {"datapoint": ["value_double > 20.0 and value_double < 70.0"]}}},
    "scale": _statements("scale_metric(0.001) where metric.type != METRIC_DATA_TYPE_SUMMARY"),
    "aggregate": _statements('aggregate_on_attributes("sum", ["app"]) where metric.type != METRIC_DATA_TYPE_SUMMARY'),
    "rename-label": _operation(action="update_label", label="app", new_label="service"),
    "scale-values": _operation(action="experimental_scale_value", experimental_scale=0.001),
    "aggregate-labels": _operation(action="aggregate_labels", label_set=["app"], aggregation_type="sum"),
    "group-by-attrs": {"groupbyattrs": {"keys": ["namespace"]}},
    "cumulative-to-delta": {"cumulative_to_delta": {}},
    "rate": {"cumulative_to_delta": {}, "delta_to_rate": {"metrics": ["app_counter_1_total", "app_counter_1"]}},
    "start-time": {"metric_start_time": {}},
    "generation": {
        "metricsgeneration": {
            "rules": [
                {"name": "made", "type": "scale", "metric1": "app_gauge_0", "operation": "divide", "scale_by": 100}
            ]
        }
    },
    "memory-limiter": {"memory_limiter": {"check_interval": "1s", "limit_mib": 1000}},
}

_GRPC = {"endpoint": "${env:GRPC_SINK}", "tls": {"insecure": True}, "compression": "none"}
_HTTP = {"endpoint": "http://${env:HTTP_SINK}"}

EXPORTERS = {
    "grpc": {"otlp_grpc": _GRPC},
    "grpc-gzip": {"otlp_grpc": _GRPC | {"compression": "gzip"}},
    "http-gzip": {"otlp_http": _HTTP},
    "http-zstd": {"otlp_http": _HTTP | {"compression": "zstd"}},
    "http-json": {"otlp_http": _HTTP | {"encoding": "json"}},
    "remote-write": {"prometheus_remote_write": _HTTP},
    "prometheus": {"prometheus": {"endpoint": "${env:PAGE}"}},
    "debug": {"debug": {"verbosity": "detailed", "sampling_initial": 1000}},
    "debug-normal": {"debug": {"verbosity": "normal", "sampling_initial": 1000}},
    "file-json": {"file": {"path": "${env:FOLDER}/output"}},
    "file-proto": {"file": {"path": "${env:FOLDER}/output", "format": "proto"}},
    "disk-queue": {"otlp_grpc": _GRPC | {"sending_queue": {"storage": "file_storage"}}},
}

TABLES = (INPUTS, RELABELLING, PROCESSORS, EXPORTERS)

_defaults: {scenario: connectors, outputs: [metrics/out], otlp: [every_type]}
_points: &points
  - - resource: {attributes: {env: resource, region: eu}}
      scopeMetrics:
        - scope: {name: lib, attributes: {env: scope, tier: web}}
          metrics:
            - name: queue
              gauge:
                dataPoints:
                  - {attributes: {env: prod, gpu: 0}, startTimeUnixNano: 5, timeUnixNano: 30, asDouble: 1}
                  - {attributes: {gpu: 0, env: prod, pod: b}, timeUnixNano: 10, asDouble: 7}
                  - {attributes: {env: test, gpu: "0"}, timeUnixNano: 20, asInt: 9}
                  - {attributes: {gpu: 0.5}, timeUnixNano: 40, asDouble: 9}
        - metrics:
            - {name: wait, histogram: {aggregationTemporality: 2, dataPoints: [{attributes: {gpu: true}, timeUnixNano: 50, count: 2}]}}
    - scopeMetrics: [{metrics: [{name: other, gauge: {dataPoints: [{timeUnixNano: 60, asDouble: 0}]}}]}]
_logs: &logs
  - - resource: {attributes: {env: resource}}
      scopeLogs:
        - scope: {attributes: {tier: web}}
          logRecords:
            - {timeUnixNano: 30, observedTimeUnixNano: 99, severityNumber: 17, body: failed, attributes: {env: prod}}
            - {timeUnixNano: 10, severityNumber: 9, body: fine, attributes: {env: prod}}
            - {timeUnixNano: 20, severityNumber: 21, body: 7}
            - {observedTimeUnixNano: 5, severityNumber: 17, attributes: {env: prod}}
_spans: &spans
  - - resource: {attributes: {env: resource}}
      scopeSpans:
        - scope: {attributes: {tier: web}}
          spans:
            - {name: a, kind: 2, startTimeUnixNano: 10, endTimeUnixNano: 50, attributes: {env: prod, user: ann}, events: [{name: exception, timeUnixNano: 20, attributes: {env: event}}, {name: retry, timeUnixNano: 25}]}
            - {name: b, kind: 3, startTimeUnixNano: 30, endTimeUnixNano: 40, status: {code: 2}, events: [{name: exception, timeUnixNano: 35}]}
            - {name: c, startTimeUnixNano: 5, endTimeUnixNano: 6}

default_metrics: {count: , otlp: *points}
default_logs: {count: , signal: logs, otlp: *logs}
default_traces: {count: , signal: traces, otlp: *spans}
two_pipelines: {count: , signal: logs, otlp: *logs, outputs: [metrics/a, metrics/b]}
no_timestamp: {count: , signal: logs, otlp: [[{scopeLogs: [{logRecords: [{observedTimeUnixNano: 5}]}]}]]}
resource_fields:
  count:
  signal: logs
  otlp: [[{resource: {attributes: {a: 1}, droppedAttributesCount: 2}, schemaUrl: https://resource, scopeLogs: [{schemaUrl: https://scope, logRecords: [{timeUnixNano: 5}]}]}]]
equal_resources:
  we_differ: The second delta of a series starts where the first ended.
  count:
  signal: logs
  otlp: [[{scopeLogs: [{logRecords: [{timeUnixNano: 5}]}]}, {scopeLogs: [{logRecords: [{timeUnixNano: 6}]}]}, {resource: {attributes: {a: b}}}, {scopeLogs: [{}]}]]
nothing_matches: {count: {logs: {n: {conditions: ['body == "none"']}}}, signal: logs, otlp: *logs}
metrics_without_points:
  otlp: [[{scopeMetrics: [{metrics: [{name: no_points, gauge: {}}]}]}]]
  count: {metrics: {n: {conditions: ['name == "no_points"']}}, datapoints: {none: {conditions: ["false"]}}}
metric_without_a_type:
  we_differ: The Collector refuses the whole batch.
  count: {metrics: {n: {conditions: ['name == "a"']}}}
  otlp: [[{scopeMetrics: [{metrics: [{name: a, gauge: {dataPoints: [{timeUnixNano: 5, asInt: 1}]}}, {name: no_type}]}]}]]
each_type:
  count: {metrics: {none: {conditions: ["false"]}}}
  otlp:
    - - scopeMetrics:
          - metrics:
              - {name: a, sum: {dataPoints: [{timeUnixNano: 1, asInt: 1}]}}
              - {name: b, exponentialHistogram: {dataPoints: [{timeUnixNano: 2}]}}
              - {name: c, summary: {dataPoints: [{timeUnixNano: 3}]}}
              - {name: d, gauge: {}}
staleness_markers:
  we_differ: A staleness marker is not counted.
  count: {metrics: {none: {conditions: ["false"]}}, datapoints: {all: , idle: {conditions: [value_double == 0.0]}}}
  otlp: [[{scopeMetrics: [{metrics: [{name: a, gauge: {dataPoints: [{timeUnixNano: 5, asDouble: 0}, {attributes: {pod: gone}, timeUnixNano: 5, flags: 1}]}}]}]}]]
custom_replaces_one_default: {count: {spans: {n: {description: Spans.}}}, signal: traces, otlp: *spans}
empty_section: {count: {logs: {}}, signal: logs, otlp: *logs}
null_section: {count: {logs: }, signal: logs, otlp: *logs}
null_metric: {count: {logs: {n: }}, signal: logs, otlp: *logs}
metric_conditions:
  otlp: *points
  count:
    metrics:
      either: {conditions: ['name == "queue"', 'metric.type == METRIC_DATA_TYPE_HISTOGRAM']}
    datapoints: {none: {conditions: ["false"]}}
metric_functions:
  otlp: *points
  count: {metrics: {n: {conditions: ['HasAttrKeyOnDatapoint("pod")']}}, datapoints: {none: {conditions: ["false"]}}}
point_conditions:
  otlp: *points
  count:
    metrics: {none: {conditions: ["false"]}}
    datapoints:
      either: {description: Either., conditions: ['attributes["env"] == "prod"', 'datapoint.attributes["gpu"] == 0']}
      busy: {conditions: ['metric.name == "queue" and value_double > 5.0']}
      european: {conditions: ['resource.attributes["region"] == "eu" and instrumentation_scope.name == "lib"']}
      matched: {conditions: ['IsMatch(metric.name, "^(wait|other)")']}
point_attributes:
  otlp: *points
  count:
    metrics: {none: {conditions: ["false"]}}
    datapoints:
      by_env: {attributes: [{key: env}]}
      by_gpu: {attributes: [{key: gpu}]}
      by_three: {attributes: [{key: region}, {key: tier}, {key: env}]}
      by_absent: {attributes: [{key: absent}]}
      busy_by_env: {conditions: [value_double > 5.0], attributes: [{key: env}]}
default_values:
  otlp: *points
  count:
    metrics: {none: {conditions: ["false"]}}
    datapoints:
      text: {attributes: [{key: pod, default_value: none}]}
      int: {attributes: [{key: pod, default_value: 3}]}
      float: {attributes: [{key: pod, default_value: 1.5}]}
      same_as_a_value: {attributes: [{key: pod, default_value: b}]}
zero_default_values:
  otlp: *points
  count:
    metrics: {none: {conditions: ["false"]}}
    datapoints:
      text: {attributes: [{key: pod, default_value: ""}]}
      int: {attributes: [{key: pod, default_value: 0}]}
      float: {attributes: [{key: pod, default_value: 0.0}]}
      "null": {attributes: [{key: pod, default_value: }]}
other_default_values:
  otlp: *points
  count:
    metrics: {none: {conditions: ["false"]}}
    datapoints:
      bool: {attributes: [{key: pod, default_value: true}]}
      list: {attributes: [{key: pod, default_value: [a]}]}
      map: {attributes: [{key: pod, default_value: {a: b}}]}
repeated_key: {we_differ: The Collector counts nothing., count: {logs: {n: {attributes: [{key: env}, {key: env}]}}}, signal: logs, otlp: *logs}
attributes_of_every_type:
  signal: logs
  otlp: [[{scopeLogs: [{logRecords: [{timeUnixNano: 1, attributes: {s: "", i: 1, f: 1.5, t: false, e: null, l: [1, x], m: {k: v}, b: {bytesValue: AQI=}}}]}]}]]
  count:
    logs: {s: {attributes: [{key: s}]}, i: {attributes: [{key: i}]}, f: {attributes: [{key: f}]}, t: {attributes: [{key: t}]}, e: {attributes: [{key: e}]}, l: {attributes: [{key: l}]}, m: {attributes: [{key: m}]}, b: {attributes: [{key: b}]}}
log_conditions:
  signal: logs
  otlp: *logs
  count:
    logs:
      errors: {conditions: [severity_number >= SEVERITY_NUMBER_ERROR], attributes: [{key: env}, {key: tier}]}
      failed: {conditions: ['log.body == "failed"']}
span_conditions:
  signal: traces
  otlp: *spans
  count:
    spans:
      servers_or_errors: {conditions: [kind == SPAN_KIND_SERVER, span.status.code == STATUS_CODE_ERROR], attributes: [{key: env}]}
      roots: {conditions: [IsRootSpan()]}
    spanevents:
      exceptions: {conditions: ['spanevent.name == "exception"'], attributes: [{key: env}, {key: tier}]}
      of_a: {conditions: ['span.name == "a"']}
      by_user: {attributes: [{key: user, default_value: nobody}]}
same_name_twice: {we_differ: The second delta of a series starts where the first ended., count: {spans: {n: }, spanevents: {n: }}, signal: traces, otlp: *spans}
condition_fails: {count: {logs: {all: , n: {conditions: ['Len(body) > 4']}}}, signal: logs, otlp: *logs}
error_mode: {count: {error_mode: ignore, logs: {n: {conditions: ['Len(body) > 4']}}}, signal: logs, otlp: *logs}
span_without_an_end: {count: , signal: traces, otlp: [[{scopeSpans: [{spans: [{startTimeUnixNano: 7}, {endTimeUnixNano: 3}]}]}]]}
later_condition_holds: {count: {logs: {n: {conditions: ['Len(body) > 4', "true"]}}}, signal: logs, otlp: *logs}
condition_fails_without_the_attribute: {count: {logs: {n: {conditions: ['Len(body) > 4'], attributes: [{key: absent}]}}}, signal: logs, otlp: *logs}

bad_condition: {count: {datapoints: {n: {conditions: ["name =="]}}}}
bad_condition_of_another_signal: {count: {logs: {n: {conditions: ["nothing == 1"]}}}}
editor_as_condition: {count: {datapoints: {n: {conditions: ['set(attributes["a"], 1)']}}}}
point_path_in_metrics: {count: {metrics: {n: {conditions: ['attributes["env"] == "prod"']}}}}
attributes_of_metrics: {count: {metrics: {n: {attributes: [{key: env}]}}}}
no_name: {count: {logs: {"": {description: x}}}}
no_key: {count: {logs: {n: {attributes: [{default_value: x}]}}}}
to_logs: {count: , signal: logs, otlp: *logs, outputs: [logs/out]}

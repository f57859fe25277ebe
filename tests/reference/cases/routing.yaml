_defaults:
  scenario: connectors
  reference: routing
  outputs: [metrics/a, metrics/b, metrics/rest]
  otlp:
    - - resource: {attributes: {ns: a, size: large}, droppedAttributesCount: 1}
        schemaUrl: https://resource
        scopeMetrics:
          - scope: {name: lib, version: "1"}
            schemaUrl: https://scope
            metrics:
              - {name: queue, unit: "1", description: Waiting., gauge: {dataPoints: [{attributes: {gpu: "0"}, asDouble: 1}, {attributes: {gpu: "1"}, asDouble: 9}]}}
              - {name: done, sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{attributes: {gpu: "0"}, asDouble: 7}]}}
      - resource: {attributes: {ns: b, size: 3}}
        scopeMetrics: [{metrics: [{name: queue, gauge: {dataPoints: [{attributes: {gpu: "1"}, asDouble: 2}]}}]}]
      - resource: {attributes: {size: tiny}}
        scopeMetrics: [{metrics: [{name: other, gauge: {dataPoints: [{asDouble: 3}]}}]}]
_logs: &logs {signal: logs, otlp: [every_log_field], outputs: [logs/a, logs/b, logs/rest]}
_traces: &traces {signal: traces, otlp: [every_span_field], outputs: [traces/a, traces/b, traces/rest]}
_a: &a {condition: 'attributes["ns"] == "a"', pipelines: [metrics/a]}
_b: &b {condition: 'attributes["ns"] == "b"', pipelines: [metrics/b]}
_all: &all {condition: "true", pipelines: [metrics/b]}
_fails: &fails {condition: 'Len(attributes["size"]) > 4', pipelines: [metrics/a]}
_point_fails: &point_fails {context: datapoint, condition: 'Len(attributes["gpu"]) > 0 and value_double > 5.0', pipelines: [metrics/a]}
_small: &small {otlp: [[{scopeMetrics: [{metrics: [{name: a, gauge: {dataPoints: [{asInt: 1}]}}]}]}]]}

by_resource: {routing: {default_pipelines: [metrics/rest], table: [*a, *b]}}
no_default: {routing: {table: [*a]}}
first_match_wins: {routing: {default_pipelines: [metrics/rest], table: [*a, *all]}}
several_pipelines: {routing: {default_pipelines: [metrics/rest], table: [{<<: *a, pipelines: [metrics/a, metrics/b]}]}}
several_defaults: {routing: {default_pipelines: [metrics/b, metrics/rest], table: [*a]}}
two_routes_to_one_pipeline: {routing: {table: [*a, {<<: *b, pipelines: [metrics/a]}]}}
route_to_the_default: {routing: {default_pipelines: [metrics/a], table: [*a]}}
pipeline_twice: {routing: {table: [{<<: *a, pipelines: [metrics/a, metrics/a]}]}}
same_condition_twice: {routing: {default_pipelines: [metrics/rest], table: [*a, {<<: *a, pipelines: [metrics/b]}]}}
same_condition_after_a_copy: {we_differ: The Collector ignores the second route., routing: {default_pipelines: [metrics/rest], table: [{<<: *a, action: copy}, {<<: *a, pipelines: [metrics/b]}]}}
copy: {routing: {default_pipelines: [metrics/rest], table: [{<<: *all, action: copy}, {<<: *a, action: move}]}}
copy_to_the_default: {routing: {default_pipelines: [metrics/a], table: [{<<: *a, action: copy}]}}
action_in_capitals: {routing: {default_pipelines: [metrics/rest], table: [{<<: *a, action: COPY}]}}
statement: {routing: {default_pipelines: [metrics/rest], table: [{statement: 'route() where attributes["ns"] == "a"', pipelines: [metrics/a]}, {statement: route(), pipelines: [metrics/b]}]}}
prefixed_path: {routing: {table: [{condition: 'resource.attributes["ns"] == "a"', pipelines: [metrics/a]}]}}
prefixed_point_path: {routing: {table: [{context: datapoint, condition: 'datapoint.attributes["gpu"] == "0"', pipelines: [metrics/a]}]}}
point_path_without_a_context: {routing: {table: [{condition: 'datapoint.attributes["gpu"] == "0"', pipelines: [metrics/a]}]}}
delete_key:
  routing:
    default_pipelines: [metrics/rest]
    table:
      - {statement: 'delete_key(attributes, "ns") where attributes["ns"] == "a"', pipelines: [metrics/a]}
      - {statement: 'delete_matching_keys(attributes, "^s") where IsMatch(attributes["ns"], "b")', pipelines: [metrics/b]}
delete_key_and_copy:
  routing: {default_pipelines: [metrics/rest], table: [{statement: 'delete_key(attributes, "ns") where attributes["ns"] == "a"', action: copy, pipelines: [metrics/a]}]}
delete_key_of_points:
  routing: {default_pipelines: [metrics/rest], table: [{context: datapoint, statement: 'delete_key(attributes, "gpu") where attributes["gpu"] == "0"', pipelines: [metrics/a]}]}
delete_key_of_the_resource_of_points:
  routing: {default_pipelines: [metrics/rest], table: [{context: datapoint, statement: 'delete_key(resource.attributes, "ns") where attributes["gpu"] == "0"', pipelines: [metrics/a]}]}
by_metric: {routing: {default_pipelines: [metrics/rest], table: [{context: metric, condition: 'name == "queue" and resource.attributes["ns"] == "a"', pipelines: [metrics/a]}, *b]}}
copy_by_metric: {routing: {default_pipelines: [metrics/rest], table: [{context: metric, condition: 'name == "queue"', action: copy, pipelines: [metrics/a]}]}}
by_point:
  routing:
    default_pipelines: [metrics/rest]
    table:
      - {context: datapoint, condition: 'attributes["gpu"] == "0"', pipelines: [metrics/a]}
      - {context: datapoint, condition: 'metric.name == "queue" and value_double > 5.0', pipelines: [metrics/b]}
copy_by_point: {routing: {default_pipelines: [metrics/rest], table: [{context: datapoint, condition: 'attributes["gpu"] == "0"', action: copy, pipelines: [metrics/a]}]}}
points_then_their_resource: {routing: {table: [{context: datapoint, condition: 'attributes["gpu"] == "0"', pipelines: [metrics/a]}, *a]}}
every_type_by_resource: {otlp: [every_type], routing: {default_pipelines: [metrics/rest], table: [{condition: 'attributes["n"] == 1', pipelines: [metrics/a]}]}}
every_type_by_metric: {otlp: [every_type], routing: {default_pipelines: [metrics/rest], table: [{context: metric, condition: 'IsMatch(name, "^(no_p|s)")', pipelines: [metrics/a]}]}}
every_type_by_point: {we_differ: The Collector loses the metadata of a metric., otlp: [every_type], routing: {default_pipelines: [metrics/rest], table: [{context: datapoint, condition: 'attributes["gpu"] != "0"', pipelines: [metrics/a]}]}}
marker_by_label:
  otlp: &ending
    - [{scopeMetrics: [{metrics: [{name: a, gauge: {dataPoints: [{attributes: {gpu: "0"}, timeUnixNano: 1, asDouble: 9}]}}]}]}]
    - [{scopeMetrics: [{metrics: [{name: a, gauge: {dataPoints: [{attributes: {gpu: "0"}, timeUnixNano: 2, flags: 1}]}}]}]}]
  routing: {default_pipelines: [metrics/rest], table: [{context: datapoint, condition: 'attributes["gpu"] == "0"', pipelines: [metrics/a]}]}
marker_by_value:
  we_differ: A staleness marker follows the points of its series.
  otlp: *ending
  routing: {default_pipelines: [metrics/rest], table: [{context: datapoint, condition: value_double > 5.0, pipelines: [metrics/a]}]}
logs:
  <<: *logs
  routing:
    default_pipelines: [logs/rest]
    table:
      - {context: log, condition: severity_number >= SEVERITY_NUMBER_ERROR, pipelines: [logs/a]}
      - {condition: 'attributes["service.name"] == "shop"', pipelines: [logs/b]}
logs_copied: {<<: *logs, routing: {default_pipelines: [logs/rest], table: [{context: log, condition: 'attributes["user"] != nil', action: copy, pipelines: [logs/a]}]}}
logs_of_two_routes:
  <<: *logs
  routing: {table: [{context: log, condition: 'attributes["user"] == "bob"', pipelines: [logs/a]}, {context: log, condition: 'attributes["user"] == "ann"', pipelines: [logs/a]}]}
logs_delete_key: {<<: *logs, routing: {table: [{context: log, statement: 'delete_key(attributes, "user") where body == 42', pipelines: [logs/a]}]}}
traces:
  <<: *traces
  routing:
    default_pipelines: [traces/rest]
    table:
      - {context: span, condition: 'status.code == STATUS_CODE_ERROR or name == "last"', pipelines: [traces/a]}
      - {context: span, condition: 'instrumentation_scope.name == "orders"', action: copy, pipelines: [traces/b]}
root_spans: {<<: *traces, routing: {table: [{context: span, condition: IsRootSpan(), pipelines: [traces/a]}]}}
traces_by_resource: {<<: *traces, routing: {default_pipelines: [traces/rest], table: [{context: resource, condition: 'attributes["replicas"] > 2', pipelines: [traces/a]}]}}
request:
  <<: *small
  headers: &tenants [[[x-tenant, ann]], [[x-tenant, bob]], [[x-tenant, bob], [x-tenant, ann]], [[x-tenant, Ann]], [[x-tenant, ""]], []]
  routing:
    default_pipelines: [metrics/rest]
    table:
      - {context: request, condition: 'request["X-Tenant"] == "ann"', pipelines: [metrics/a]}
      - {context: request, condition: ' request["x-tenant"]=="bob" ', pipelines: [metrics/b]}
request_differs:
  <<: *small
  headers: *tenants
  routing: {default_pipelines: [metrics/rest], table: [{context: request, condition: 'request["x-tenant"] != "ann"', pipelines: [metrics/a]}]}
request_differs_without_the_header:
  <<: *small
  routing: {default_pipelines: [metrics/rest], table: [{context: request, condition: 'request["x-tenant"] != "ann"', pipelines: [metrics/a]}]}
every_type_copied_by_point: {we_differ: The Collector loses the metadata of a metric., otlp: [every_type], routing: {default_pipelines: [metrics/rest], table: [{context: datapoint, condition: 'attributes["gpu"] == "0"', action: copy, pipelines: [metrics/a]}]}}
request_copied_after_a_resource:
  headers: [[[x-tenant, ann]]]
  routing: {default_pipelines: [metrics/rest], table: [*a, {context: request, condition: 'request["x-tenant"] == "ann"', action: copy, pipelines: [metrics/b]}]}
request_without_include_metadata:
  we_differ: A receiver keeps metadata only with include_metadata.
  <<: *small
  headers: [[[x-tenant, ann]]]
  config: "receivers::otlp::protocols::grpc::include_metadata: false"
  routing: {default_pipelines: [metrics/rest], table: [{context: request, condition: 'request["x-tenant"] == "ann"', pipelines: [metrics/a]}]}
error_by_default: {routing: {default_pipelines: [metrics/rest], table: [*fails]}}
error_ignored: {routing: {error_mode: ignore, default_pipelines: [metrics/rest], table: [*fails]}}
error_silent: {routing: {error_mode: silent, default_pipelines: [metrics/rest], table: [*fails]}}
error_before_a_match: {routing: {error_mode: ignore, default_pipelines: [metrics/rest], table: [*fails, *b]}}
error_without_a_default: {routing: {error_mode: ignore, table: [*fails]}}
error_of_a_point: {routing: {error_mode: propagate, default_pipelines: [metrics/rest], table: [*point_fails]}}
error_of_a_point_ignored: {routing: {error_mode: ignore, default_pipelines: [metrics/rest], table: [*point_fails]}}
error_of_a_log_ignored: {<<: *logs, routing: {error_mode: ignore, default_pipelines: [logs/rest], table: [{context: log, condition: Len(body) > 4, pipelines: [logs/a]}]}}
context_of_another_signal: {routing: {default_pipelines: [metrics/rest], table: [{context: log, condition: "true", pipelines: [metrics/a]}]}}

no_settings: {routing: }
empty_table: {routing: {default_pipelines: [metrics/rest], table: []}}
no_condition: {routing: {table: [{pipelines: [metrics/a]}]}}
condition_and_statement: {routing: {table: [{<<: *a, statement: route()}]}}
no_pipelines: {routing: {table: [{condition: "true"}]}}
unknown_pipeline: {routing: {table: [{<<: *a, pipelines: [metrics/c]}]}}
unknown_default: {routing: {default_pipelines: [metrics/rst], table: [*a]}}
pipeline_of_another_signal: {outputs: [metrics/a], routing: {table: [{<<: *a, pipelines: [logs/a]}]}}
one_pipeline: {outputs: [metrics/a], routing: {table: [*a]}}
unknown_context: {routing: {table: [{<<: *a, context: scope}]}}
context_in_capitals: {routing: {table: [{<<: *a, context: Resource}]}}
unknown_action: {routing: {table: [{<<: *a, action: drop}]}}
unknown_error_mode: {routing: {error_mode: drop, table: [*a]}}
match_once: {routing: {match_once: true, table: [*a]}}
bad_condition: {routing: {table: [{<<: *a, condition: 'attributes["ns"] =='}]}}
unknown_path: {routing: {table: [{<<: *a, condition: 'name == "a"'}]}}
other_editor: {routing: {table: [{statement: 'set(attributes["a"], 1)', pipelines: [metrics/a]}]}}
route_with_an_argument: {routing: {table: [{statement: route(1), pipelines: [metrics/a]}]}}
metric_function: {routing: {table: [{context: metric, condition: 'HasAttrKeyOnDatapoint("gpu")', pipelines: [metrics/a]}]}}
request_statement: {routing: {table: [{context: request, statement: 'route() where request["a"] == "b"', pipelines: [metrics/a]}]}}
request_with_or: {routing: {table: [{context: request, condition: 'request["a"] == "b" or request["a"] == "c"', pipelines: [metrics/a]}]}}
request_with_a_number: {routing: {table: [{context: request, condition: 'request["a"] == 1', pipelines: [metrics/a]}]}}
request_with_less_than: {routing: {table: [{context: request, condition: 'request["a"] < "b"', pipelines: [metrics/a]}]}}
request_with_an_empty_value: {routing: {table: [{context: request, condition: 'request["a"] == ""', pipelines: [metrics/a]}]}}
request_of_attributes: {routing: {table: [{<<: *a, context: request}]}}

_defaults: {scenario: prometheus_export}
_inputs:
  - &one [{scopeMetrics: [{metrics: [{name: m, gauge: {dataPoints: [{timeUnixNano: 2000000, asInt: 1}]}}]}]}]
  - &names
    - scopeMetrics:
        - metrics:
            - {name: http.server.duration, unit: ms, gauge: &g {dataPoints: [{timeUnixNano: 2000000, asInt: 1}]}}
            - {name: a.total.b, unit: By, sum: &c {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 2000000, asInt: 1}]}}
            - {name: b_bytes_total, unit: By, sum: *c}
            - {name: c_seconds_x, unit: s, gauge: *g}
            - {name: d.ratio.x, unit: "1", gauge: *g}
            - {name: e, unit: "1", sum: *c}
            - {name: f, unit: "1", sum: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 2000000, asInt: 1}]}}
            - {name: g, unit: m/s, gauge: *g}
            - {name: h, unit: "{packet}/s", sum: *c}
            - {name: i, unit: "By/{op}", gauge: *g}
            - {name: j, unit: " foo.bar / b-z ", gauge: *g}
            - {name: 2k__x:y..z_, gauge: *g}
            - {name: _l__é, unit: "%", gauge: *g}
            - {name: m_total, gauge: *g}
            - {name: n_per_second, unit: 1/s, gauge: *g}
            - {name: o, unit: KiBy/mo, gauge: *g}
            - {name: p, unit: Cel, gauge: *g}
            - {name: q, unit: TiBy, gauge: *g}
            - {name: r, unit: kBy, gauge: *g}
            - {name: s, unit: KBy/min, gauge: *g}
            - {name: t.seconds, unit: s, gauge: *g}
            - {name: u_ratio, unit: "1", gauge: *g}
            - {name: v_bytes_per_second, unit: By/s, gauge: *g}
  - &labels
    - resource: {attributes: {service.name: api, service.namespace: shop, service.instance.id: i1, host.name: h, host_name: h2, shared: resource, blank: ""}}
      scopeMetrics:
        - scope: {name: lib, version: "1", attributes: {tier.x: a, name: clash}}
          schemaUrl: https://s
          metrics:
            - name: m.x
              description: "a \\ \"b\"\nc"
              gauge: {dataPoints: [{timeUnixNano: 2000000, asDouble: 1.0e+6, attributes: {1st: x, _u: x, c..d: x, empty: "", shared: point, odd: "\\\"\né", n: 1.5, l: [1]}}]}
            - {name: reserved, gauge: {dataPoints: [{timeUnixNano: 2000000, asInt: 1, attributes: {__v: x, __w..x__: x, "e:f": x}}]}}
            - {name: colliding, gauge: {dataPoints: [{timeUnixNano: 2000000, asInt: 1, attributes: {a_b: "2", a.b: "1", a/b: "3", a-b: ""}}]}}
            - {name: own_job, gauge: {dataPoints: [{timeUnixNano: 3000000, asInt: 1, attributes: {job: mine, instance: mine}}]}}
            - {name: own_scope, gauge: {dataPoints: [{timeUnixNano: 3000000, asInt: 1, attributes: {otel_scope_name: mine}}]}}
  - &resources
    - {resource: {attributes: {service.name: only}}, scopeMetrics: [{metrics: [{name: a, gauge: *g}]}]}
    - {resource: {attributes: {host: anonymous}}, scopeMetrics: [{metrics: [{name: b, gauge: *g}]}]}
    - {resource: {attributes: {service.instance.id: i, job: j, k: v}}, scopeMetrics: [{metrics: [{name: c, gauge: *g}]}]}
    - {resource: {attributes: {service.name: s, service.instance.id: i}}, scopeMetrics: [{scope: {version: "2"}, metrics: [{name: d, gauge: *g}]}]}
    - {resource: {attributes: {service.name: t, k: v}}, scopeMetrics: [{metrics: [{name: e, gauge: *g}]}]}
  - &types
    - scopeMetrics:
        - metrics:
            - {name: g, description: G., gauge: {dataPoints: [{timeUnixNano: 2000000, asDouble: NaN, exemplars: &e [{timeUnixNano: 1500000000, asDouble: 0.25, filteredAttributes: {who.x: me}, spanId: AAAAAAAAAAE=, traceId: AAAAAAAAAAAAAAAAAAAAAg==}, {timeUnixNano: 1600000000, asInt: 7}]}, {attributes: {no: value}, timeUnixNano: 2000000}]}}
            - {name: c, unit: s, sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{startTimeUnixNano: 1000000, timeUnixNano: 2000000, asInt: 3, exemplars: *e}]}}
            - {name: updown, sum: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 2000000, asInt: -3, exemplars: *e}]}}
            - {name: h, histogram: {aggregationTemporality: 2, dataPoints: [{startTimeUnixNano: 1000000, timeUnixNano: 2000000, count: 3000008, sum: 9, explicitBounds: [0.00001, 2, 1.0e+6], bucketCounts: [3, 4, 3000000, 1], exemplars: *e}, {attributes: {bare: x}, timeUnixNano: 2000000, count: 2}]}}
            - {name: inf, histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 2000000, count: 2, sum: 9, explicitBounds: [1], bucketCounts: [1, 1], exemplars: *e}]}}
            - {name: s, summary: {dataPoints: [{timeUnixNano: 2000000, count: 3, sum: 4.5, quantileValues: [{quantile: 1, value: 3}, {quantile: 0.5, value: 2}]}]}}
            - name: x
              exponentialHistogram:
                aggregationTemporality: 2
                dataPoints:
                  - {timeUnixNano: 2000000, count: 12, sum: 3, scale: 1, zeroCount: 1, zeroThreshold: 0.5, positive: {offset: -2, bucketCounts: [1, 2, 0, 0, 1, 0, 0, 0, 4]}, negative: {offset: 1, bucketCounts: [0, 3, 0]}, exemplars: *e}
                  - {attributes: {fine: x}, timeUnixNano: 2000000, count: 10, sum: 1, scale: 10, positive: {offset: -3, bucketCounts: [1, 2, 0, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 4]}}
            - {name: typed, metadata: {prometheus.type: unknown}, gauge: *g}
            - {name: info, metadata: {prometheus.type: info}, sum: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 2000000, asInt: 1}]}}
            - {name: states, metadata: {prometheus.type: stateset}, sum: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 2000000, asInt: 1}]}}
  - &corners
    - resource: {attributes: {service.name: s, service.instance.id: i, k: v}}
      scopeMetrics:
        - metrics:
            - {name: c, sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 2000000, asInt: 3, exemplars: &f [{timeUnixNano: 1500000000, asInt: 1, spanId: AAAAAAAAAAE=}, {timeUnixNano: 1600000000, asInt: 7, spanId: AAAAAAAAAAI=, filteredAttributes: {k: vvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvvv}}]}]}}
            - {name: h, histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 2000000, count: 5, sum: 9, explicitBounds: [1], bucketCounts: [1, 1], exemplars: *f}, {attributes: {no: counts}, timeUnixNano: 2000000, count: 1, explicitBounds: [1]}]}}
            - {name: x8, exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 2000000, count: 3, sum: 1, scale: 8, positive: {bucketCounts: [0, 0, 0, 0, 3, 0, 0, 0, 0]}}]}}
            - {name: x9, exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 2000000, count: 7, sum: 1, scale: 9, positive: {offset: -1, bucketCounts: [1, 2, 4]}}]}}
            - {name: x_coarse, exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 2000000, count: 1, sum: 1, scale: -5, positive: {bucketCounts: [1]}}]}}
            - {name: x_miscounted, exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 2000000, count: 5, sum: 1, positive: {bucketCounts: [1]}}]}}
            - {name: x_no_sum, exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 2000000, count: 1, positive: {bucketCounts: [1]}}]}}
            - {name: target_info, gauge: {dataPoints: [{timeUnixNano: 2000000, asInt: 1, attributes: {own: x}}]}}
            - {name: no_time, gauge: {dataPoints: [{asInt: 1}]}}
  - &stale
    - scopeMetrics:
        - metrics:
            - {name: g, gauge: &gone {dataPoints: [{timeUnixNano: 3000000, flags: 1}]}}
            - {name: h, histogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 3000000, flags: 1, sum: 0, explicitBounds: [2], bucketCounts: [0, 0]}]}}
            - {name: s, summary: {dataPoints: [{timeUnixNano: 3000000, flags: 1, quantileValues: [{quantile: 1}]}]}}
            - {name: x, exponentialHistogram: {aggregationTemporality: 2, dataPoints: [{timeUnixNano: 3000000, flags: 1}]}}
  - &deltas
    - scopeMetrics:
        - metrics:
            - {name: joined, sum: {aggregationTemporality: 1, isMonotonic: true, dataPoints: &d [{startTimeUnixNano: 1000000, timeUnixNano: 2000000, asInt: 1}, {startTimeUnixNano: 2000000, timeUnixNano: 3000000, asInt: 2}]}}
            - {name: updown, sum: {aggregationTemporality: 1, dataPoints: *d}}
            - {name: unspecified, sum: {isMonotonic: true, dataPoints: *d}}
            - {name: gap, sum: {aggregationTemporality: 1, isMonotonic: true, dataPoints: [{startTimeUnixNano: 1000000, timeUnixNano: 2000000, asInt: 1}, {startTimeUnixNano: 3000000, timeUnixNano: 4000000, asInt: 2}]}}
            - {name: older, gauge: {dataPoints: [{timeUnixNano: 3000000, asInt: 1}, {timeUnixNano: 2000000, asInt: 2}]}}
            - {name: same_time, gauge: {dataPoints: [{timeUnixNano: 3000000, asInt: 1}, {timeUnixNano: 3000000, asInt: 2}]}}
            - {name: h_joined, histogram: {aggregationTemporality: 1, dataPoints: [&h {startTimeUnixNano: 2000000, timeUnixNano: 4000000, count: 3, sum: 1, explicitBounds: [1], bucketCounts: [1, 2]}, {<<: *h, startTimeUnixNano: 4000000, timeUnixNano: 5000000}]}}
            - {name: h_gap, histogram: {aggregationTemporality: 1, dataPoints: [*h, {<<: *h, startTimeUnixNano: 5000000, timeUnixNano: 6000000, sum: 7}]}}
            - {name: h_overlap, histogram: {aggregationTemporality: 1, dataPoints: [*h, {<<: *h, startTimeUnixNano: 3000000, timeUnixNano: 6000000, sum: 7}]}}
            - {name: h_bounds, histogram: {aggregationTemporality: 1, dataPoints: [*h, {<<: *h, startTimeUnixNano: 4000000, timeUnixNano: 6000000, explicitBounds: [2]}]}}
            - {name: x_joined, exponentialHistogram: {aggregationTemporality: 1, dataPoints: [{startTimeUnixNano: 1000000, timeUnixNano: 2000000, count: 1, sum: 1, zeroCount: 1}, {startTimeUnixNano: 2000000, timeUnixNano: 3000000, count: 2, sum: 2, zeroCount: 2}]}}
  - &clashes
    - scopeMetrics:
        - metrics:
            - {name: help, description: First., gauge: {dataPoints: [{timeUnixNano: 2000000, asInt: 1, attributes: {a: "1"}}]}}
            - {name: help, description: First., gauge: {dataPoints: [{timeUnixNano: 2000000, asInt: 2, attributes: {b: "1"}}]}}
            - {name: twin.x, gauge: *g}
            - {name: twin_x, gauge: *g}
            - {name: negative, sum: {aggregationTemporality: 2, isMonotonic: true, dataPoints: [{timeUnixNano: 2000000, asInt: -1}]}}
  - &bad
    - scopeMetrics:
        - metrics:
            - {name: good, gauge: *g}
            - {name: "...", gauge: *g}
            - {name: bad_label, gauge: {dataPoints: [{timeUnixNano: 2000000, asInt: 1, attributes: {"..": x}}]}}
            - {name: no_points, gauge: {}}
serve_names: {serve: {}, otlp: [*names]}
serve_labels: {serve: {}, otlp: [*labels], we_differ: "a point whose labels clash is served"}
serve_resources: {serve: {}, otlp: [*resources]}
serve_types: {serve: {}, otlp: [*types], we_differ: "a missing value or sum is not served as 0"}
serve_deltas: {serve: {}, otlp: [*deltas], we_differ: "a delta sum that is not monotonic is added up"}
serve_clashes: {serve: {}, otlp: [*clashes]}
serve_bad: {serve: {}, otlp: [*bad]}
serve_corners: {serve: {}, otlp: [*corners], we_differ: "every exponential histogram is served, and a missing sum is not 0"}
serve_stale: {serve: {}, otlp: [*types, *stale], we_differ: "a missing value or sum is not served as 0"}
serve_no_suffixes: {serve: {add_metric_suffixes: false}, otlp: [*names]}
serve_namespace: {serve: {namespace: my.ns}, otlp: [*names, *resources]}
serve_underscores_without_suffixes: {serve: {translation_strategy: UnderscoreEscapingWithoutSuffixes, namespace: my.ns}, otlp: [*names]}
serve_strategy_outranks_suffixes: {serve: {translation_strategy: UnderscoreEscapingWithSuffixes, add_metric_suffixes: false}, otlp: [*types], we_differ: "a missing value or sum is not served as 0"}
serve_utf8_with_suffixes: {serve: {translation_strategy: NoUTF8EscapingWithSuffixes}, otlp: [*names, *labels], accept: "text/plain;version=0.0.4;escaping=allow-utf-8", we_differ: "a point whose labels clash is served"}
serve_no_translation: {serve: {translation_strategy: NoTranslation, namespace: my.ns}, otlp: [*names, *labels], accept: "text/plain;version=0.0.4;escaping=allow-utf-8", we_differ: "a point whose labels clash is served"}
serve_unknown_strategy: {serve: {translation_strategy: Other}, otlp: []}
serve_resource_labels: {serve: {resource_to_telemetry_conversion: {enabled: true}}, otlp: [*labels], we_differ: "a point whose labels clash is served"}
serve_resource_labels_without_service: {serve: {resource_to_telemetry_conversion: {enabled: true, exclude_service_attributes: true}}, otlp: [*labels], we_differ: "a point whose labels clash is served"}
serve_chosen_resource_labels: {serve: {resource_constant_labels: {included: ["host*", shared, service.name], excluded: [host_name]}}, otlp: [*labels], we_differ: "a point whose labels clash is served"}
serve_excluded_resource_labels: {serve: {resource_constant_labels: {excluded: ["service.*"]}}, otlp: [*labels], we_differ: "a point whose labels clash is served"}
serve_plain_resource_labels: {serve: {resource_to_telemetry_conversion: {enabled: true}}, otlp: [*resources]}
serve_resource_labels_twice: {serve: {resource_constant_labels: {included: [shared]}, resource_to_telemetry_conversion: {enabled: true}}, otlp: [*labels]}
write_names: {write: {}, otlp: [*names]}
write_labels: {write: {}, otlp: [*labels]}
write_resources: {write: {}, otlp: [*resources]}
write_types: {write: {}, otlp: [*types], we_differ: "gauges keep exemplars, and a missing value is not written as 0"}
write_deltas: {write: {}, otlp: [*deltas], we_differ: "a series has one value at a time"}
write_clashes: {write: {}, otlp: [*clashes]}
write_bad: {write: {}, otlp: [*bad]}
write_corners: {write: {}, otlp: [*corners], we_differ: "an exponential histogram with no sum is written"}
write_stale: {write: {}, otlp: [*types, *stale], we_differ: "a marker ends every bucket and quantile; gauges keep exemplars, and a missing value is not written as 0"}
write_no_suffixes: {write: {add_metric_suffixes: false}, otlp: [*names]}
write_namespace: {write: {namespace: my.ns}, otlp: [*names, *resources], we_differ: "the namespace is escaped"}
write_underscores_without_suffixes: {write: {translation_strategy: UnderscoreEscapingWithoutSuffixes, namespace: my.ns}, otlp: [*names]}
write_strategy_outranks_suffixes: {write: {translation_strategy: UnderscoreEscapingWithSuffixes, add_metric_suffixes: false}, otlp: [*types], we_differ: "gauges keep exemplars, and a missing value is not written as 0"}
write_utf8_with_suffixes: {write: {translation_strategy: NoUTF8EscapingWithSuffixes}, otlp: [*names, *labels]}
write_no_translation: {write: {translation_strategy: NoTranslation, namespace: my.ns}, otlp: [*names, *labels]}
write_unknown_strategy: {write: {translation_strategy: Other}, otlp: []}
write_resource_labels: {write: {resource_to_telemetry_conversion: {enabled: true}}, otlp: [*labels]}
write_resource_labels_without_service: {write: {resource_to_telemetry_conversion: {enabled: true, exclude_service_attributes: true}}, otlp: [*labels]}
write_chosen_resource_labels: {write: {resource_constant_labels: {included: ["host*", shared, service.name], excluded: [host_name]}}, otlp: [*labels]}
write_excluded_resource_labels: {write: {resource_constant_labels: {excluded: ["service.*"]}}, otlp: [*labels]}
write_plain_resource_labels: {write: {resource_to_telemetry_conversion: {enabled: true}}, otlp: [*resources]}
write_resource_labels_twice: {write: {resource_constant_labels: {included: [shared]}, resource_to_telemetry_conversion: {enabled: true}}, otlp: [*labels]}
serve_utf8_to_an_old_scraper: {serve: {translation_strategy: NoTranslation}, otlp: [*names, *resources]}
serve_open_metrics: {serve: {enable_open_metrics: true}, otlp: [*types, *labels], accept: "application/openmetrics-text;version=1.0.0", we_differ: "a point whose labels clash is served; a missing value or sum is not served as 0"}
serve_open_metrics_with_times: {serve: {enable_open_metrics: true, send_timestamps: true, add_metric_suffixes: false}, otlp: [*types], accept: "application/openmetrics-text;version=0.0.1;q=0.7,text/plain;q=0.5", we_differ: "a missing value or sum is not served as 0"}
serve_exemplars: {serve: {enable_open_metrics: true}, otlp: [*corners], accept: "application/openmetrics-text;version=1.0.0", we_differ: "every exponential histogram is served, and a missing sum is not 0"}
serve_open_metrics_unknown: {serve: {enable_open_metrics: true, translation_strategy: NoTranslation}, otlp: [*corners], accept: "application/openmetrics-text;version=1.0.0", we_differ: "every exponential histogram is served, and a missing sum is not 0"}
serve_open_metrics_off: {serve: {}, otlp: [*one], accept: "application/openmetrics-text;version=1.0.0"}
serve_timestamps: {serve: {send_timestamps: true, without_scope_info: true}, otlp: [*types, *labels], we_differ: "a point whose labels clash is served; a missing value or sum is not served as 0"}
serve_const_labels: {serve: {const_labels: {env: prod, a.b: c}}, otlp: [*resources]}
serve_const_label_clash: {serve: {const_labels: {shared: const}}, otlp: [*labels, *one], we_differ: "a point whose labels clash is served"}
serve_other_path: {serve: {}, path: /}
serve_no_endpoint: {serve: {endpoint: ""}}
write_external_labels: {write: {external_labels: {env.x: prod, shared: external, job: j}}, otlp: [*labels, *one]}
write_empty_external_label: {write: {external_labels: {env: ""}}}
write_no_info: {write: {target_info: {enabled: false}, disable_scope_info: true}, otlp: [*labels]}
write_metadata: {write: {send_metadata: true, namespace: ns}, otlp: [*types, *names, *deltas], we_differ: "gauges keep exemplars, and a missing value is not written as 0; a series has one value at a time"}
write_headers: {write: {headers: {X-Scope-OrgID: a}}, otlp: [*one], record_request: true}
write_http_block: {write: {}, http: {headers: {X-Scope-OrgID: a}}, otlp: [*one], record_request: true}
write_queued: {write: {remote_write_queue: {queue_size: 10}}, otlp: [*one]}
write_retries_5xx: {write: {}, statuses: [500, 503], otlp: [*one]}
write_gives_up_on_400: {write: {}, statuses: [400], otlp: [*one]}
write_429: {write: {}, statuses: [429], otlp: [*one], we_differ: "a 429 is retried"}
write_retries_off: {write: {retry_on_failure: {enabled: false}}, statuses: [500], otlp: [*one]}
write_gzip: {write: {compression: gzip}}
write_snappy: {write: {compression: snappy}, otlp: [*one]}
write_empty_queue: {write: {remote_write_queue: {queue_size: 0}}}
write_no_parallelism: {write: {max_batch_request_parallelism: 0}}
write_sending_queue: {write: {sending_queue: {enabled: true}}}
write_http_block_and_old_keys: {write: {headers: {X-Old: a}, timeout: 3s}, http: {}, otlp: [*one], record_request: true}
write_both_kinds_of_headers: {write: {headers: {X-Old: a}}, http: {headers: {X-New: b}}, otlp: [*one], record_request: true}
write_resource_constant_labels_enabled: {write: {resource_constant_labels: {enabled: true}}, otlp: [*resources]}
serve_queue_off: {serve: {sending_queue: {enabled: false}}, otlp: [*one]}
serve_namespace_ends_in_underscore: {serve: {namespace: ns_}, otlp: [*resources]}
write_namespace_ends_in_underscore: {write: {namespace: ns_}, otlp: [*resources]}

_defaults: {otlp: [every_type]}
_mergeable: &mergeable
  - - scopeMetrics:
        - metrics:
            - name: double
              metadata: {origin: test}
              gauge:
                dataPoints:
                  - {attributes: {gpu: "0", ns: a}, startTimeUnixNano: 3, timeUnixNano: 9, asDouble: 4.5, exemplars: [{asInt: 1}]}
                  - {attributes: {ns: a, gpu: "1"}, startTimeUnixNano: 2, timeUnixNano: 9, asInt: 7, exemplars: [{asInt: 2}]}
                  - {attributes: {gpu: "2", ns: a}, timeUnixNano: 9, asDouble: 1, flags: 1}
                  - {attributes: {gpu: "3", ns: a}, startTimeUnixNano: 4, timeUnixNano: 9, asDouble: 2}
                  - {attributes: {gpu: "0", ns: b}, timeUnixNano: 9, asDouble: 5}
                  - {attributes: {gpu: "1", ns: b}, timeUnixNano: 10, asDouble: 6}
                  - {attributes: {gpu: "0", ns: c}, timeUnixNano: 9, asDouble: NaN}
                  - {attributes: {gpu: "1", ns: c}, timeUnixNano: 9, asDouble: 6}
                  - {attributes: {gpu: "0", ns: d}, timeUnixNano: 9}
                  - {attributes: {gpu: "1", ns: d}, timeUnixNano: 9, asDouble: 6}
                  - {attributes: {gpu: 0, ns: 1}, timeUnixNano: 9, asDouble: 1}
                  - {attributes: {gpu: 1, ns: 1.0}, timeUnixNano: 9, asDouble: 2}
                  - {attributes: {gpu: 1, ns: "1"}, timeUnixNano: 9, asDouble: 4}
            - name: delta
              sum:
                aggregationTemporality: 1
                isMonotonic: true
                dataPoints:
                  - {attributes: {gpu: "0", ns: a}, startTimeUnixNano: 1, timeUnixNano: 9, asInt: -4}
                  - {attributes: {gpu: "1", ns: a}, startTimeUnixNano: 1, timeUnixNano: 9, asInt: -7}
                  - {attributes: {gpu: "2", ns: a}, startTimeUnixNano: 2, timeUnixNano: 9, asInt: 3}
                  - {attributes: {gpu: "3", ns: a}, startTimeUnixNano: 2, timeUnixNano: 9, asDouble: 8.5}
            - name: histogram
              histogram:
                aggregationTemporality: 2
                dataPoints:
                  - {attributes: {gpu: "0"}, startTimeUnixNano: 3, count: 3, sum: 2, min: 1, max: 2, explicitBounds: [1], bucketCounts: [1, 2], exemplars: [{asInt: 1}]}
                  - {attributes: {gpu: "1"}, startTimeUnixNano: 2, count: 7, sum: 3, min: 0, max: 5, explicitBounds: [1], bucketCounts: [3, 4], exemplars: [{asInt: 2}]}
                  - {attributes: {gpu: "2"}, startTimeUnixNano: 1, count: 0, sum: 1, min: -1, max: 9, explicitBounds: [1], bucketCounts: [0, 0]}
                  - {attributes: {gpu: "3"}, count: 1, explicitBounds: [1], bucketCounts: [1, 0]}
                  - {attributes: {gpu: "4"}, count: 1, explicitBounds: [1], bucketCounts: [1, 0]}
                  - {attributes: {gpu: "5"}, count: 1, explicitBounds: [2], bucketCounts: [1, 0]}
                  - {attributes: {gpu: "6"}, count: 1, explicitBounds: [2], bucketCounts: [1, 0], flags: 1}
            - name: exponential
              exponentialHistogram:
                aggregationTemporality: 2
                dataPoints:
                  - {attributes: {gpu: "0"}, count: 5, sum: 3, zeroCount: 1, positive: {offset: 1, bucketCounts: [1, 2]}, negative: {bucketCounts: [1]}}
                  - {attributes: {gpu: "1"}, count: 9, sum: 4, zeroCount: 2, positive: {offset: 1, bucketCounts: [1, 2, 3]}, negative: {bucketCounts: [1]}}
                  - {attributes: {gpu: "2"}, count: 3, sum: 4, positive: {offset: 0, bucketCounts: [3]}}
                  - {attributes: {gpu: "3"}, count: 1, sum: 4, scale: 1, positive: {offset: 1, bucketCounts: [1]}}
            - name: summary
              summary: {dataPoints: [{attributes: {gpu: "0"}, count: 1, sum: 2}, {attributes: {gpu: "1"}, count: 3, sum: 4}]}
_family: &family
  - - resource: {attributes: {host: h}}
      schemaUrl: https://resource
      scopeMetrics:
        - scope: {name: lib}
          schemaUrl: https://scope
          metrics:
            - {name: disk.Read.bytes, description: Read., unit: By, metadata: {origin: test}, gauge: {dataPoints: [{attributes: {dev: a}, asInt: 1}, {attributes: {dev: b}, asInt: 2}]}}
            - {name: disk.Write.bytes, description: Written., unit: By, gauge: {dataPoints: [{attributes: {dev: a}, asInt: 4}]}}
            - {name: net.bytes, unit: By, gauge: {dataPoints: [{attributes: {nic: a}, asDouble: 8.5}, {attributes: {nic: 1}, asInt: 3}, {asInt: 5}]}}
        - scope: {name: other}
          metrics: [{name: disk.Sync.bytes, unit: By, gauge: {dataPoints: [{attributes: {dev: c}, asInt: 16}]}}]
no_transforms:
  processors: {metrics_transform: {transforms: []}}
rename:
  processors: {metrics_transform: {transforms: [{include: gauge, action: update, new_name: g}, {include: g, action: insert, new_name: h}, {include: no_points, action: insert, new_name: i}, {include: no_type, action: update, new_name: j}]}}
rename_regexp:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '\.([A-Z])', match_type: regexp, action: update, new_name: 'x_$${1}'}]}}
insert_regexp:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '^disk\.(.*)', match_type: regexp, action: insert, new_name: 'disk.$$1.$$1x', operations: [{action: add_label, new_label: a, new_value: b}]}]}}
labels_update:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: disk.Read.bytes, experimental_match_labels: {dev: a}, action: update, new_name: x, operations: [{action: add_label, new_label: a, new_value: b}, {action: experimental_scale_value, experimental_scale: 10}, {action: toggle_scalar_data_type}]}, {include: disk.Write.bytes, experimental_match_labels: {dev: a}, action: update, new_name: y}]}}
labels_update_aggregate:
  otlp: *mergeable
  processors: {metrics_transform: {transforms: [{include: double, experimental_match_labels: {ns: a}, action: update, operations: [{action: aggregate_labels, label_set: [ns], aggregation_type: sum}, {action: delete_label_value, label: ns, label_value: b}, {action: update_label, label: ns, new_label: n}]}]}}
labels_insert:
  we_differ: Metadata stays.
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: bytes, match_type: regexp, experimental_match_labels: {dev: '[bc]'}, action: insert, new_name: x}]}}
labels_missing:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: net.bytes, experimental_match_labels: {nic: ''}, action: insert, new_name: x}, {include: net, match_type: regexp, experimental_match_labels: {nic: '^$'}, action: insert, new_name: y}, {include: net.bytes, experimental_match_labels: {nic: '1'}, action: insert, new_name: z}]}}
combine:
  we_differ: Metadata stays.
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '^disk\.(?P<way>.*)\.(b)ytes', match_type: regexp, action: combine, new_name: disk, aggregation_type: sum, submatch_case: lower}]}}
combine_merges:
  we_differ: Metadata stays.
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '^disk', match_type: regexp, action: combine, new_name: disk, aggregation_type: max, operations: [{action: add_label, new_label: a, new_value: b}]}]}}
combine_labels:
  we_differ: The points that the labels do not pick stay, and so does metadata.
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '^disk.(?P<dev>R|W)', match_type: regexp, experimental_match_labels: {dev: a}, action: combine, new_name: disk, submatch_case: upper, aggregation_type: sum}]}}
combine_no_aggregation:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '^disk', match_type: regexp, action: combine, new_name: disk}]}}
combine_other_labels:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: bytes, match_type: regexp, action: combine, new_name: disk, aggregation_type: sum}]}}
combine_other_types:
  processors: {metrics_transform: {transforms: [{include: ., match_type: regexp, action: combine, new_name: all, aggregation_type: sum}]}}
combine_summary:
  processors: {metrics_transform: {transforms: [{include: summary, action: combine, new_name: all, aggregation_type: sum}]}}
group:
  we_differ: The operations apply, and schema URLs stay.
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '^disk', match_type: regexp, action: group, group_resource_labels: {kind: disk, host: x}, new_name: unused, operations: [{action: add_label, new_label: a, new_value: b}]}, {include: bytes, match_type: regexp, action: update, new_name: later}]}}
group_labels:
  we_differ: The points that the labels do not pick stay, as do metadata and schema URLs, and no resource is empty.
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: disk.Read.bytes, experimental_match_labels: {dev: a}, action: group, group_resource_labels: {kind: disk}}]}}
add_label:
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: add_label, new_label: gpu, new_value: x}]}]}}
update_label:
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: update_label, label: gpu, new_label: ns, value_actions: [{value: '0', new_value: zero}]}, {action: update_label, label: i, value_actions: [{value: '1', new_value: one}]}, {action: update_label, label: t, new_label: u}, {action: update_label, label: f, value_actions: [{value: '', new_value: none}]}]}]}}
delete_label_value:
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: delete_label_value, label: gpu, label_value: '0'}, {action: delete_label_value, label: i, label_value: '1'}]}]}}
delete_every_point:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: delete_label_value, label: dev, label_value: c}]}]}}
toggle:
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: toggle_scalar_data_type}]}]}}
scale:
  we_differ: A scaled int is not cut to a whole number, and exemplars are scaled with their point.
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: experimental_scale_value, experimental_scale: 2.5}]}]}}
scale_exponential:
  we_differ: Exemplars are scaled with their point.
  otlp: *mergeable
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: experimental_scale_value, experimental_scale: 1000}]}]}}
scale_a_little:
  we_differ: A scaled int is not cut to a whole number, and exemplars are scaled with their point.
  otlp: *mergeable
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: experimental_scale_value, experimental_scale: 1.2}]}]}}
scale_by_half:
  we_differ: A scaled int is not cut to a whole number, and exemplars are scaled with their point.
  otlp: *mergeable
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: experimental_scale_value, experimental_scale: 1.4}]}]}}
aggregate_labels:
  we_differ: Only readings are merged, doubles count beside ints, and metadata stays.
  otlp: *mergeable
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: aggregate_labels, label_set: [ns], aggregation_type: sum}]}]}}
aggregate_labels_none:
  we_differ: Only readings are counted, one point counts as 1, and metadata stays.
  otlp: *mergeable
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: aggregate_labels, aggregation_type: count}]}]}}
aggregate_labels_every_type:
  we_differ: Only readings are merged, doubles count beside ints, and metadata stays. The mean or median of ints is a double.
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: aggregate_labels, label_set: [], aggregation_type: median}]}]}}
aggregate_labels_no_type:
  we_differ: Metadata stays.
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: aggregate_labels, label_set: []}]}]}}
aggregate_label_values:
  we_differ: Only readings are merged, doubles count beside ints, and metadata stays. The mean or median of ints is a double.
  otlp: *mergeable
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: aggregate_label_values, label: gpu, aggregated_values: ['0', '1'], new_value: low, aggregation_type: mean}]}]}}
bad_no_include:
  otlp: *family
  processors: {metrics_transform: {transforms: [{action: update}]}}
bad_no_action:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: a}]}}
bad_action:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: a, action: Update}]}}
bad_match_type:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: a, action: update, match_type: x}]}}
bad_regexp:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '(', match_type: regexp, action: update}]}}
bad_insert:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: a, action: insert}]}}
bad_combine:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: a, action: combine}]}}
bad_group:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: a, action: group}]}}
bad_aggregation:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: a, action: update, aggregation_type: x}]}}
bad_case:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: a, action: update, submatch_case: x}]}}
bad_operation:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: x}]}]}}
bad_add_label:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: add_label, new_label: a}]}]}}
bad_update_label:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: update_label}]}]}}
bad_scale:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: experimental_scale_value}]}]}}
delete_nothing:
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: delete_label_value}]}]}}
aggregate_nothing:
  we_differ: Metadata stays.
  otlp: *family
  processors: {metrics_transform: {transforms: [{include: '.', match_type: regexp, action: update, operations: [{action: aggregate_label_values}]}]}}

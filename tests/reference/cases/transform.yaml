_defaults: {error_mode: ignore, otlp: [every_type]}
untouched: {}
reading_point_fields:
  we_differ: a failed set makes no key
  statements:
    - context: datapoint
      statements:
        - set(attributes["numbers"], [value_double, value_int, count, sum, flags, time_unix_nano, start_time_unix_nano])
        - set(attributes["exponential"], [scale, zero_count, positive.offset, negative.offset])
        - set(attributes["bucket_counts"], bucket_counts)
        - set(attributes["explicit_bounds"], explicit_bounds)
        - set(attributes["positive_counts"], positive.bucket_counts)
        - set(attributes["time"], time)
        - set(attributes["later"], true) where time > start_time
        - set(attributes["stale"], true) where flags == FLAG_NO_RECORDED_VALUE
        - set(attributes["has_exemplars"], true) where exemplars != nil
        - set(attributes["has_quantiles"], true) where quantile_values != nil
        - set(attributes["has_positive"], true) where positive != nil
reading_outer_fields:
  statements:
    - context: metric
      statements:
        - set(metadata["metric"], [name, metric.description, unit, type, aggregation_temporality, is_monotonic])
        - set(metadata["scope"], [scope.name, instrumentation_scope.version, scope.attributes, scope.dropped_attributes_count, scope.schema_url])
        - set(metadata["resource"], [resource.attributes["n"], resource.dropped_attributes_count, resource.schema_url])
        - set(metadata["delta_histogram"], true) where type == METRIC_DATA_TYPE_HISTOGRAM and aggregation_temporality == AGGREGATION_TEMPORALITY_DELTA
writing_point_fields:
  statements:
    - context: datapoint
      statements:
        - set(value_double, value_double * 2.0) where attributes["gpu"] != "0"
        - set(value_int, 5) where attributes["gpu"] == "0"
        - set(count, count + 1)
        - set(sum, 1.5)
        - set(flags, FLAG_NONE)
        - set(start_time, time)
        - set(time_unix_nano, 7)
        - set(time, time + (time - start_time))
        - set(scale, 3)
        - set(zero_count, 4)
        - set(positive.offset, 5)
        - set(negative.bucket_counts, positive.bucket_counts)
writing_lists:
  statements:
    - context: datapoint
      statements: ['set(bucket_counts, [1, 2])', 'set(explicit_bounds, [1.0])', 'set(exemplars, nil)', 'set(quantile_values, nil)', 'set(negative, positive)']
writing_wrong_types:
  statements:
    - context: datapoint
      statements: ['set(value_double, 1)', 'set(value_int, 1.0)', 'set(value_double, nil)', 'set(count, "1")', 'set(time, 1)', 'set(metric.name, 1)', 'set(metric.unit, nil)', 'set(metric.is_monotonic, 0)', 'set(scope.name, true)']
writing_out_of_range: {statements: [{context: datapoint, statements: ['set(count, -1)', 'set(flags, -1)', 'set(time_unix_nano, -1)', 'set(scale, 4294967297)', 'set(resource.dropped_attributes_count, -2)']}]}
writing_outer_fields:
  statements:
    - context: metric
      statements:
        - set(name, Concat([name, unit], "_"))
        - set(description, "new")
        - set(unit, "1")
        - set(type, METRIC_DATA_TYPE_SUM)
        - set(aggregation_temporality, AGGREGATION_TEMPORALITY_DELTA)
        - set(is_monotonic, false)
    - context: scope
      statements: ['set(name, "renamed")', 'set(version, "2")', 'set(schema_url, "s")', 'set(attributes["r"], resource.attributes["n"])', 'set(dropped_attributes_count, 9)']
    - context: resource
      statements: ['set(schema_url, "r")', 'set(dropped_attributes_count, 0)']
flat_list_is_one_group: {statements: ['set(metric.name, Concat(["x", metric.name], "_"))', 'set(datapoint.attributes["seen"], metric.name)']}
last_point_wins_the_resource: {statements: ['set(resource.attributes["team"], datapoint.attributes["ns"]) where datapoint.attributes["ns"] != nil']}
cache_is_per_item: {statements: ['set(datapoint.attributes["before"], datapoint.cache["x"])', 'set(datapoint.cache["x"], 1)']}
ancestor_cache: {statements: ['set(datapoint.attributes["x"], metric.cache["x"])']}
conditions:
  statements:
    - context: datapoint
      conditions: ['1 / 0 == 1', 'attributes["gpu"] == "0"', 'metric.name == "sum"']
      statements: ['set(attributes["gpu"], "changed")', 'set(attributes["second"], true)']
conditions_decide_the_context: {statements: [{conditions: ['datapoint.attributes["gpu"] != nil'], statements: ['set(metric.unit, Concat([metric.unit, "+"], ""))']}]}
enum_decides_the_context: {statements: ['set(metric.unit, Concat([metric.unit, FLAG_NONE], ""))']}
enum_needs_a_metric: {statements: ['set(resource.attributes["t"], Concat([resource.attributes["t"], METRIC_DATA_TYPE_SUM], ""))']}
inferred_scope: {statements: ['set(scope.name, resource.attributes["service.name"])']}
old_scope_name_is_not_inferred: {statements: ['set(instrumentation_scope.name, resource.attributes["service.name"])'], we_accept: "instrumentation_scope is scope wherever it stands"}
context_in_capitals: {statements: [{context: DataPoint, statements: ['set(attributes["x"], 1)']}]}
groups_then_strings: {statements: [{context: resource, statements: ['set(attributes["x"], 1)']}, 'set(metric.unit, "u")']}
strings_then_groups: {statements: ['set(metric.unit, "u")', {context: resource, statements: ['set(attributes["x"], 1)']}]}
null_item: {statements: [null]}
group_without_statements: {statements: [{context: metric}]}
no_prefix: {statements: ['set(attributes["x"], 1)']}
one_path_without_prefix: {statements: ['set(datapoint.attributes["x"], name)']}
descendant_path: {statements: [{context: metric, statements: ['set(datapoint.attributes["x"], 1)']}]}
context_of_another_signal: {statements: [{context: log, statements: ['set(attributes["x"], 1)']}]}
unknown_context: {statements: [{context: point, statements: ['set(attributes["x"], 1)']}]}
bare_context_as_value: {statements: [{context: datapoint, statements: ['set(attributes["x"], 1) where resource != nil']}]}
default_error_mode: {processors: {transform: {metric_statements: ['set(metric.name, 1)']}}}
no_statements: {processors: {transform: {}}}
no_points_at_all: {otlp: [[{resource: {attributes: {a: b}}}]], statements: ['set(resource.attributes["x"], 1)']}

# Differences that generated cases found, made small.
_defaults:
  error_mode: silent
  otlp:
    - - resource: {attributes: {s: abc, n: "42.5", i: 7, f: -2.5, e: null, list: [3, one], map: {k: v}, b: {bytesValue: AQI=}}}
        scopeMetrics: [{metrics: [{name: m, histogram: {dataPoints: [{count: 8, timeUnixNano: 2000000000, explicitBounds: [0.5, 2], bucketCounts: [3, 4, 1]}]}}]}]
times_cannot_be_stored:
  we_differ: a failed set makes no key
  statements:
    - context: datapoint
      statements: ['set(resource.attributes["s"], time)', 'set(resource.attributes["i"], Duration("1s"))', 'set(attributes["new"], time)']
lists_of_a_point:
  statements:
    - context: datapoint
      statements:
        - set(attributes["joined"], Concat(bucket_counts, "-"))
        - set(attributes["sorted"], Sort(bucket_counts))
        - set(attributes["sorted_bounds"], Sort(explicit_bounds, "desc"))
        - set(attributes["time"], Concat([time, nil], "-"))
profile_id_of_zeros: {statements: ['set(resource.attributes["s"], ProfileID("00000000000000000000000000000000"))']}
wrong_literal_beside_a_path: {statements: ['keep_keys(resource.attributes, [resource.attributes["s"], -2.5])']}
type_test_of_a_wrong_literal: {statements: ['set(resource.attributes["s"], IsBool(-2.5))']}
list_test_of_a_wrong_literal: {statements: ['set(resource.attributes["s"], IsList("a"))']}
contains_value_in_a_literal_text: {statements: ['set(resource.attributes["s"], ContainsValue("a", 1))']}
slice_to_map_of_nil: {statements: ['set(resource.attributes["s"], SliceToMap(nil))']}
networks_from_a_path: {statements: ['set(resource.attributes["s"], IsInCIDR("10.0.0.1", resource.attributes["list"]))']}
long_header_delimiter: {statements: ['set(resource.attributes["s"], ParseCSV("a", "b", header_delimiter = "--"))']}
glob_with_a_bad_range: {statements: ['replace_match(resource.attributes["s"], "[^-]", "x")']}
span_id_of_a_number:
  we_differ: a failed set makes no key
  statements:
    - set(resource.attributes["int"], true) where SpanID(resource.attributes["i"]) == SpanID("0000000000000007")
    - set(resource.attributes["double"], String(SpanID(0.5)))
    - set(resource.attributes["stored"], SpanID(2))
slice_to_map_of_written_maps:
  statements: ['set(resource.attributes["s"], SliceToMap([{"name": "a"}], ["name"]))']
  we_accept: "a list of maps may be written out for SliceToMap"
tiny_percentile: {statements: ['extract_percentile_metric(1.0e-7) where metric.name == "m"']}
format_without_function_is_not_read:
  we_differ: replacement_format counts without function too
  error_mode: ignore
  otlp: [[{resource: {attributes: {a: x, b: x, m: {k: x}, n: {k: x}}}, scopeMetrics: [{metrics: [{name: m, gauge: {dataPoints: [{asInt: 1}]}}]}]}]]
  statements:
    - context: resource
      statements:
        - replace_pattern(attributes["a"], "x", "y", replacement_format = attributes["missing"])
        - replace_match(attributes["b"], "x", "y", replacement_format = attributes["missing"])
        - replace_all_patterns(attributes["m"], "value", "x", "y", replacement_format = attributes["missing"])
        - replace_all_matches(attributes["n"], "x", "y", replacement_format = attributes["missing"])
bounds_inside_a_list:
  we_differ: the Collector fails on bounds or bucket counts inside the list of ContainsValue
  error_mode: ignore
  otlp: [[{scopeMetrics: [{metrics: [{name: h, histogram: {dataPoints: [{explicitBounds: [1], bucketCounts: [1, 2]}]}}, {name: g, gauge: {dataPoints: [{asInt: 1}]}}]}]}]]
  statements:
    - context: datapoint
      statements:
        - set(attributes["nil"], ContainsValue(["*", explicit_bounds], nil))
        - set(attributes["text"], ContainsValue(["*", explicit_bounds], "*"))
        - set(attributes["counts"], ContainsValue(["*", bucket_counts], "*"))
        - set(attributes["bounds"], ContainsValue(explicit_bounds, 1.0))
logarithm_in_the_last_digit:
  we_differ: Go and C round logarithms differently
  otlp: [[{scopeMetrics: [{metrics: [{name: g, gauge: {dataPoints: [{asDouble: 3}]}}]}]}]]
  statements: ['set(datapoint.value_double, Log(datapoint.value_double))']
keys_from_a_missing_path:
  error_mode: ignore
  otlp: [[{resource: {attributes: {m: {k: v}, n: {k: v}, texts: [k]}}, scopeMetrics: [{metrics: [{name: g, gauge: {dataPoints: [{asDouble: 3}]}}]}]}]]
  statements: ['keep_keys(resource.attributes["m"], resource.attributes["missing"])', 'keep_keys(resource.attributes["n"], resource.attributes["texts"])']
# A target that is missing, a number, other text and matching text. Each status says if the bad argument was read.
_targets: &targets
  - [{resource: {attributes: {bad: 1, m: {}}}, scopeMetrics: &one_point [{metrics: [{name: g, gauge: {dataPoints: [{asInt: 1}]}}]}]}]
  - [{resource: {attributes: {bad: 1, t: 1, m: {k: 1}}}, scopeMetrics: *one_point}]
  - [{resource: {attributes: {bad: 1, t: o, m: {k: o}}}, scopeMetrics: *one_point}]
  - [{resource: {attributes: {bad: 1, t: x, m: {k: x}}}, scopeMetrics: *one_point}]
replace_pattern_with_a_bad_pattern: {otlp: *targets, error_mode: propagate, statements: ['replace_pattern(resource.attributes["t"], resource.attributes["bad"], "y")']}
replace_pattern_with_a_bad_replacement: {otlp: *targets, error_mode: propagate, statements: ['replace_pattern(resource.attributes["t"], "x", resource.attributes["bad"])']}
replace_pattern_with_a_bad_format: {otlp: *targets, error_mode: propagate, statements: ['replace_pattern(resource.attributes["t"], "x", "y", SHA256, resource.attributes["bad"])']}
replace_match_with_a_bad_pattern: {otlp: *targets, error_mode: propagate, statements: ['replace_match(resource.attributes["t"], resource.attributes["bad"], "y")']}
replace_match_with_a_bad_replacement: {otlp: *targets, error_mode: propagate, statements: ['replace_match(resource.attributes["t"], "x", resource.attributes["bad"])']}
replace_match_with_a_bad_format: {otlp: *targets, error_mode: propagate, statements: ['replace_match(resource.attributes["t"], "x", "y", SHA256, resource.attributes["bad"])']}
replace_all_patterns_with_a_bad_pattern: {otlp: *targets, error_mode: propagate, statements: ['replace_all_patterns(resource.attributes["m"], "value", resource.attributes["bad"], "y")']}
replace_all_patterns_with_a_bad_replacement: {otlp: *targets, error_mode: propagate, statements: ['replace_all_patterns(resource.attributes["m"], "value", "x", resource.attributes["bad"])']}
replace_all_matches_with_a_bad_pattern: {otlp: *targets, error_mode: propagate, statements: ['replace_all_matches(resource.attributes["m"], resource.attributes["bad"], "y")']}
replace_all_matches_with_a_bad_replacement: {otlp: *targets, error_mode: propagate, statements: ['replace_all_matches(resource.attributes["m"], "x", resource.attributes["bad"])']}
networks_are_read_as_needed:
  statements:
    - set(resource.attributes["no_address"], IsInCIDR("x", [resource.attributes["i"]]))
    - set(resource.attributes["found_first"], IsInCIDR("10.0.0.1", ["10.0.0.0/8", resource.attributes["i"], "bad"]))
    - set(resource.attributes["bad_first"], IsInCIDR("10.0.0.1", [resource.attributes["s"], "10.0.0.0/8"]))
bad_network_before_a_path: {statements: ['set(resource.attributes["s"], IsInCIDR("10.0.0.1", ["bad", resource.attributes["s"]]))']}
number_as_a_network: {statements: ['set(resource.attributes["s"], IsInCIDR("10.0.0.1", [resource.attributes["s"], 1]))']}
computed_bound_to_merge: {statements: ['merge_histogram_buckets(datapoint.count - 6)']}
computed_limit_of_buckets: {statements: ['merge_histogram_buckets(datapoint.count - 6, "limit_buckets")']}
computed_limit_of_no_buckets: {error_mode: propagate, statements: ['merge_histogram_buckets(datapoint.count - 8, "limit_buckets")']}
huge_limit_of_buckets: {statements: [{context: datapoint, statements: ['merge_histogram_buckets(1.0e21, "limit_buckets")']}]}
bound_to_merge_is_not_read_for_a_gauge:
  otlp: *targets
  error_mode: propagate
  statements: [{context: datapoint, statements: ['merge_histogram_buckets(resource.attributes["t"])']}]
list_copied_into_itself: {statements: ['set(resource.attributes["list"][0], resource.attributes["list"])'], we_differ: a value that is copied into itself is copied as it was}
map_copied_over_a_map_in_it: {statements: ['set(resource.attributes["map"], resource.attributes)']}
search_of_a_list_with_a_map_or_a_time:
  we_differ: the Collector fails on a map, a stored list, a time, a duration or an id inside a written list that it searches
  statements:
    - set(resource.attributes["duration"], Index([Duration("1s"), "x"], "x"))
    - set(resource.attributes["in_map"], Index([resource.attributes["map"], "x"], "x"))
    - set(resource.attributes["in_list"], ContainsValue([resource.attributes["list"], "x"], "x"))
group_name_outside_ascii: {statements: ['set(resource.attributes["s"], ExtractPatterns("a", "(?P<apé>a)"))']}
group_name_with_a_combining_mark: {statements: ["set(resource.attributes[\"s\"], IsMatch(\"a\", \"(?<e\u0301>a)\"))"]}
delete_index_of_typed_lists:
  otlp: [every_value]
  statements:
    - context: datapoint
      statements:
        - delete_index(bucket_counts, 0, 2)
        - delete_index(explicit_bounds, 0)
        - delete_index(positive.bucket_counts, 1)
        - delete_index(negative.bucket_counts, 0)
delete_index_of_parts:
  otlp: [every_value]
  statements:
    - context: datapoint
      statements: ['delete_index(exemplars, 0)', 'delete_index(quantile_values, 0)']
    - context: metric
      statements: ['delete_index(data_points, 0)']
delete_index_of_bytes: {statements: ['delete_index(resource.attributes["b"], 0)']}
delete_index_of_span_parts:
  signal: traces
  otlp: [every_span_field]
  statements: ['delete_index(span.events, 0)', 'delete_index(span.links, 0)']
append_to_typed_lists:
  we_differ: all lists are treated alike, so bucket counts can be appended to
  statements:
    - context: datapoint
      statements: ['append(bucket_counts, 1)', 'append(explicit_bounds, 9.0)']

_defaults: {otlp: [every_type]}
empty: {processors: {filter: {}}}
include_strict: {processors: {filter: {metrics: {include: {match_type: strict, metric_names: [gauge, histo, no_points]}}}}}
include_regexp: {processors: {filter: {metrics: {include: {match_type: regexp, metric_names: ["^su", "ist"], regexp: {cacheenabled: true, cachemaxnumentries: 5}}}}}}
include_nothing_named: {processors: {filter: {metrics: {include: {match_type: strict}}}}}
exclude_nothing_named: {processors: {filter: {metrics: {exclude: {match_type: strict}}}}}
include_and_exclude: {processors: {filter: {metrics: {include: {match_type: regexp, metric_names: [sum]}, exclude: {match_type: strict, metric_names: [summary]}}}}}
everything_dropped: {processors: {filter: {metrics: {include: {match_type: strict, metric_names: [nope]}}}}}
include_resource_and_name: {processors: {filter: {metrics: {include: {match_type: strict, metric_names: [gauge], resource_attributes: [{key: n, value: 1}, {key: service.name}]}}}}}
include_resource_only: {processors: {filter: {metrics: {include: {match_type: strict, resource_attributes: [{key: n, value: "1"}]}}}}}
exclude_resource_or_name: {processors: {filter: {metrics: {exclude: {match_type: strict, metric_names: [gauge], resource_attributes: [{key: service.name, value: other}]}}}}}
exclude_resource_only: {processors: {filter: {metrics: {exclude: {match_type: regexp, resource_attributes: [{key: service.name, value: cg}, {key: n, value: "1"}]}}}}}
regexp_needs_text: {processors: {filter: {metrics: {exclude: {match_type: regexp, resource_attributes: [{key: n, value: 1}]}}}}}
no_match_type: {processors: {filter: {metrics: {include: {metric_names: [gauge]}}}}}
unknown_match_type: {processors: {filter: {metrics: {include: {match_type: glob, metric_names: [gauge]}}}}}
bad_regexp: {processors: {filter: {metrics: {include: {match_type: regexp, metric_names: ["("]}}}}}
older_resource: {processors: {filter: {metrics: {resource: ['attributes["n"] == 1']}}}}
older_metric: {processors: {filter: {metrics: {metric: ['name == "sum"', 'metric.type == METRIC_DATA_TYPE_SUMMARY', 'resource.attributes["n"] == "1"']}}}}
older_datapoint: {processors: {filter: {metrics: {datapoint: ['attributes["gpu"] == nil', 'metric.name == "gauge" and value_double > 10']}}}}
older_own_prefix: {processors: {filter: {metrics: {datapoint: ['datapoint.attributes["gpu"] == "0"']}}}}
has_attribute: {processors: {filter: {metrics: {metric: ['HasAttrOnDatapoint("ns", "b")', 'HasAttrOnDatapoint("gpu", "9")']}}}, we_differ: HasAttrOnDatapoint looks at every point}
has_attribute_key: {processors: {filter: {metric_conditions: [{context: metric, conditions: ['HasAttrKeyOnDatapoint("gpu")']}]}}}
has_attribute_of_another_type: {processors: {filter: {metrics: {metric: ['HasAttrOnDatapoint("i", "1")']}}}}
flat_conditions: {processors: {filter: {metric_conditions: ['metric.name == "no_type"', 'datapoint.attributes["gpu"] == "0"', 'resource.attributes["service.name"] == "other"']}}}
flat_metric_condition: {processors: {filter: {metric_conditions: ['metric.name == "sum"']}}}
flat_resource_condition: {processors: {filter: {metric_conditions: ['resource.attributes["service.name"] == "dcgm"']}}}
scope_condition: {processors: {filter: {metric_conditions: ['scope.name == "lib"']}}}
grouped_conditions: {processors: {filter: {metric_conditions: [{context: datapoint, conditions: ['value_int < 0']}, {conditions: ['metric.name == "sum"', 'resource.attributes["n"] == "1"']}]}}}
strings_and_groups: {processors: {filter: {metric_conditions: [{conditions: ['metric.name == "sum"']}, 'metric.name == "gauge"']}}}
two_forms: {processors: {filter: {metric_conditions: ['metric.name == "a"'], metrics: {metric: ['name == "b"']}}}}
ottl_and_include: {processors: {filter: {metrics: {metric: ['name == "b"'], include: {match_type: strict, metric_names: [a]}}}}}
no_path: {processors: {filter: {metric_conditions: ["true"]}}}
failing_condition_is_no_match: {processors: {filter: {metrics: {metric: ['1 / 0 == 1', 'name == "gauge"']}}}}
failing_condition_propagates: {processors: {filter: {error_mode: propagate, metrics: {metric: ['1 / 0 == 1']}}}}
group_error_mode: {processors: {filter: {error_mode: propagate, metric_conditions: [{context: metric, error_mode: silent, conditions: ['1 / 0 == 1']}]}}}

_defaults:
  signal: logs
  otlp:
    - - resource: {attributes: {service.name: shop, host.name: a}}
        scopeLogs:
          - scope: {name: web, version: "1.0"}
            logRecords:
              - {timeUnixNano: 1767323045678000000, observedTimeUnixNano: 1767323046000000000, severityNumber: 9, severityText: INFO, eventName: paid, flags: 1, droppedAttributesCount: 2, traceId: 0102030405060708090a0b0c0d0e0f10, spanId: a1a2a3a4a5a6a7a8, body: "ann@example.com paid with 4111 1111 1111 1111", attributes: {n: 1, user.email: ann@example.com, password: hunter2, url: "/pay?token=abc&x=1"}}
              - {severityNumber: 17, severityText: ERROR, body: '{"level": "error", "status": 503, "user": {"id": "u1"}}', attributes: {n: 2}}
              - {severityNumber: 5, severityText: debug, body: {msg: "a<b", password: x, in: {k: 7}}, attributes: {n: 3}}
          - scope: {name: db}
            logRecords:
              - {body: [a, 1.5], attributes: {n: 4}}
      - resource: {attributes: {service.name: probe}}
        scopeLogs:
          - logRecords:
              - {severityNumber: 13, body: 42, attributes: {n: 5}}
              - {body: {bytesValue: AQI=}, attributes: {n: 6}}
              - {attributes: {n: "7"}}
_hollow: &hollow
  - - {resource: {attributes: {r: 1}}, scopeLogs: [{scope: {name: empty}}, {scope: {name: full}, logRecords: [{severityText: a}]}]}
    - {resource: {attributes: {r: 2}}, scopeLogs: [{scope: {name: empty}}]}
    - {resource: {attributes: {r: 3}}}

# Paths
read_fields:
  statements:
    - set(log.attributes, {"t":log.time_unix_nano, "o":log.observed_time_unix_nano, "ms":UnixMilli(log.time), "oms":UnixMilli(log.observed_time), "sn":log.severity_number, "st":log.severity_text, "e":log.event_name, "f":log.flags, "d":log.dropped_attributes_count, "trace":log.trace_id.string, "span":log.span_id.string, "scope":scope.name, "host":resource.attributes["host.name"]})
write_fields:
  statements:
    - context: log
      statements: ['set(time, observed_time + Duration("1s"))', 'set(observed_time_unix_nano, 5)', 'set(severity_number, SEVERITY_NUMBER_WARN3)', 'set(severity_text, "W")', 'set(event_name, "e")', 'set(flags, 257)', 'set(dropped_attributes_count, -1)']
write_wrong_types: {error_mode: ignore, statements: [{context: log, statements: ['set(severity_number, "9")', 'set(severity_text, 9)', 'set(time, 1)', 'set(flags, 1.0)', 'set(event_name, nil)', 'set(body.string, 1)', 'set(trace_id, "0102030405060708090a0b0c0d0e0f11")', 'set(span_id, TraceID(0x0102030405060708090a0b0c0d0e0f11))', 'set(span_id, nil)', 'set(span_id, 0x0102030405060708)']}]}
severity_out_of_range: {statements: ['set(log.severity_number, 99)', 'set(log.severity_number, -1) where log.attributes["n"] == 1', 'set(log.attributes["s"], log.severity_number)']}
flags_out_of_range: {error_mode: silent, statements: ['set(log.flags, -1) where log.severity_number == 9', 'set(log.flags, 4294967297) where log.severity_number == 5']}
replace_with_the_same_text: {statements: ['replace_pattern(log.body.string, "4", "4")']}
severity_enums: {statements: ['set(log.attributes["e"], [SEVERITY_NUMBER_UNSPECIFIED, SEVERITY_NUMBER_TRACE, SEVERITY_NUMBER_DEBUG2, SEVERITY_NUMBER_INFO3, SEVERITY_NUMBER_WARN4, SEVERITY_NUMBER_ERROR, SEVERITY_NUMBER_FATAL4]) where log.severity_number >= SEVERITY_NUMBER_WARN']}
read_body: {statements: ['set(log.attributes["body"], log.body)', 'set(log.attributes["text"], log.body.string)', 'set(log.attributes["nil"], true) where log.body == nil']}
index_body: {error_mode: silent, statements: ['set(log.attributes["a"], log.body["in"]["k"])', 'set(log.attributes["b"], log.body[1])', 'set(log.attributes["c"], log.body["none"])', 'set(log.attributes["d"], log.body[2])']}
write_in_body: {error_mode: silent, statements: ['set(log.body["in"]["new"], [1])', 'set(log.body[0], {"a": 1})', 'set(log.body["x"]["y"], log.attributes["n"])']}
index_a_text_body: {statements: ['set(log.attributes["a"], log.body["msg"])']}
write_body: {statements: ['set(log.body, log.attributes) where log.attributes["n"] == 1', 'set(log.body, nil) where log.attributes["n"] == 2', 'set(log.body, log.body["in"]) where log.attributes["n"] == 3', 'set(log.body, 0x01) where log.attributes["n"] == 4', 'set(log.body.string, "s") where log.attributes["n"] == 5', 'set(log.body, [1.0, true]) where log.attributes["n"] == 6', 'set(log.attributes["after"], 1)']}
body_holds_no_time: {statements: ['set(log.body, log.time)']}
body_after_a_failed_write: {error_mode: silent, statements: ['set(log.body, log.time)']}
map_editors_on_the_body: {error_mode: silent, statements: ['delete_key(log.body, "password")', 'flatten(log.body)', 'merge_maps(log.body, {"m": 1}, "upsert")', 'replace_all_patterns(log.body, "value", "<", "-")', 'append(log.body, "z") where IsList(log.body)']}
clear_fields: {error_mode: silent, statements: ['clear(log.body)', 'clear(log.trace_id)', 'clear(log.span_id.string)', 'clear(log.severity_text)', 'clear(log.severity_number)']}
write_ids: {statements: ['set(log.trace_id, TraceID(0xffeeddccbbaa99887766554433221100))', 'set(log.span_id.string, "00000000000000AB")', 'set(log.span_id, SpanID(0x0000000000000000)) where log.attributes["n"] == 1']}
write_bad_id_text: {error_mode: silent, statements: ['set(log.trace_id.string, "abc")', 'set(log.span_id.string, "zzzzzzzzzzzzzzzz")', 'set(log.span_id.string, "")']}
compare_ids: {statements: ['set(log.attributes["unset"], true) where log.trace_id == TraceID(0x00000000000000000000000000000000)', 'set(log.attributes["same"], true) where log.span_id == SpanID("a1a2a3a4a5a6a7a8")', 'set(log.attributes["nil"], true) where log.span_id == nil', 'set(log.attributes["bytes"], true) where log.span_id == 0xa1a2a3a4a5a6a7a8', 'set(log.attributes["empty"], IsEmpty(log.trace_id))']}
ids_as_arguments: {error_mode: silent, statements: ['set(log.attributes["a"], String(log.span_id))', 'set(log.attributes["b"], Hex(log.span_id))', 'set(log.attributes["c"], Concat([log.span_id], ""))', 'set(log.attributes["d"], log.span_id)', 'set(log.attributes["e"], Len(log.span_id))', 'set(log.attributes["f"], Format("%v", [log.span_id]))'], we_differ: a failed set makes no key}
outer_contexts: {statements: [{context: resource, statements: ['set(attributes["r"], 1)']}, {context: scope, statements: ['set(name, "s") where name == "db"']}, {statements: ['set(resource.attributes["last"], log.attributes["n"])']}]}
group_conditions: {statements: [{conditions: ['log.severity_number == 9', 'IsMap(log.body)'], statements: ['set(log.attributes["hit"], true)']}]}
enum_chooses_the_context: {statements: ['set(resource.attributes["n"], SEVERITY_NUMBER_INFO) where resource.attributes["n"] == nil', 'set(resource.attributes["n"], resource.attributes["n"] + 1)']}
transform_leaves_hollow_parts: {otlp: *hollow, statements: ['set(log.severity_text, "b")']}

# Recipes
redact_the_body: {statements: ['replace_pattern(log.body, "\\b(?:\\d[ -]?){12}(\\d{4})\\b", "****$$1")', 'replace_pattern(log.body, "[\\w.]+@[\\w.]+", "$$0", SHA256, "user:%s")']}
redact_the_body_as_text: {statements: ['replace_pattern(log.body.string, "password", "***")']}
redact_attributes: {statements: ['replace_all_patterns(log.attributes, "value", "token=[^&]+", "token=***")', 'delete_matching_keys(log.attributes, "(?i)password|secret")', 'set(log.attributes["user.email"], SHA256(log.attributes["user.email"])) where log.attributes["user.email"] != nil']}
parse_json:
  statements:
    - merge_maps(log.cache, ParseJSON(log.body), "upsert") where IsString(log.body) and IsMatch(log.body, "^\\{")
    - set(log.severity_text, log.cache["level"]) where log.cache["level"] != nil
    - merge_maps(log.attributes, log.cache, "insert")
    - set(log.body, log.cache["user"]) where log.cache["user"] != nil
parse_json_ignoring_errors: {error_mode: ignore, statements: ['merge_maps(log.attributes, ParseJSON(log.body), "upsert")', 'set(log.attributes["next"], true)']}
parse_json_silently: {error_mode: silent, statements: ['set(log.body, ParseJSON(log.body))']}
parse_json_propagating_errors: {error_mode: propagate, statements: ['set(log.body, ParseJSON(log.body))']}
parse_severity:
  error_mode: silent
  statements:
    - 'set(log.attributes["a"], ParseSeverity(log.severity_text, {"low": [{"equals": ["debug", "info"]}], "high": [{"equals": ["ERROR"]}]}))'
    - 'set(log.attributes["b"], ParseSeverity(log.attributes["n"], {"low": [{"range": {"min": 1, "max": 2}}], "high": [{"equals": ["7"]}, {"range": {"min": 5, "max": 5}}]}))'
    - 'set(log.attributes["c"], ParseSeverity(log.severity_number * 30, {"ok": [{"range": "2xx"}], "moved": [{"range": "3xx"}], "bad": [{"range": "5xx"}]}))'
    - 'set(log.attributes["d"], ParseSeverity(2.0, {"ok": [{"range": {"min": 1, "max": 2}}]}))'
parse_severity_equals_a_number: {error_mode: silent, statements: ['set(log.attributes["a"], ParseSeverity(log.attributes["n"], {"one": [{"equals": [1]}]}))']}
parse_severity_both_in_one: {error_mode: silent, statements: ['set(log.attributes["a"], ParseSeverity(log.attributes["n"], {"x": [{"equals": ["7"], "range": {"min": 1, "max": 2}}]}))']}
parse_severity_unknown_range: {error_mode: silent, statements: ['set(log.attributes["a"], ParseSeverity(100, {"x": [{"range": "1xx"}]}))']}
parse_severity_half_a_range: {error_mode: silent, statements: ['set(log.attributes["a"], ParseSeverity(100, {"x": [{"range": {"min": 1}}]}))']}
parse_severity_no_list: {error_mode: silent, statements: ['set(log.attributes["a"], ParseSeverity("a", {"x": "a"}))']}
parse_severity_plain_text: {error_mode: silent, statements: ['set(log.attributes["a"], ParseSeverity("a", {"x": ["a"]}))']}
parse_severity_computed_mapping: {error_mode: silent, statements: ['set(log.attributes["a"], ParseSeverity("a", log.cache))']}

# Refusals
metric_function: {statements: [{context: log, statements: ['convert_sum_to_gauge()']}]}
metric_path: {statements: ['set(metric.name, "a")']}
span_context: {statements: [{context: span, statements: ['set(name, "a")']}]}
span_function: {statements: ['set(log.body, "a") where IsRootSpan()']}
span_enum: {statements: ['set(log.flags, SPAN_KIND_SERVER)']}
unknown_field: {statements: ['set(log.message, "a")']}
indexed_body_text: {statements: ['set(log.attributes["a"], log.body.string["a"])']}
bad_rule_of_another_signal: {processors: {transform: {log_statements: ['set(log.body, "a")'], trace_statements: ['set(span.nope, 1)']}}}
rules_of_other_signals_do_not_run: {processors: {transform: {metric_statements: ['set(resource.attributes["m"], 1)'], log_statements: ['set(resource.attributes["l"], 1)'], trace_statements: ['set(resource.attributes["t"], 1)']}, filter: {trace_conditions: ['resource.attributes["l"] == 1'], metrics: {resource: ["true"]}}}}

# filter
filter_conditions: {processors: {filter: {log_conditions: ['log.severity_number < SEVERITY_NUMBER_INFO and scope.name == "web"', 'scope.name == "db"', 'resource.attributes["service.name"] == "probe"']}}}
filter_by_attribute: {processors: {filter: {log_conditions: [{context: log, conditions: ['attributes["n"] > 3']}]}}}
filter_older_form: {processors: {filter: {logs: {resource: ['attributes["service.name"] == "probe"'], log_record: ['IsMatch(body, "password|paid")']}}}}
filter_everything: {processors: {filter: {logs: {log_record: ["true"]}}}}
filter_ignoring_errors: {processors: {filter: {log_conditions: ['log.body["msg"] != nil']}}}
filter_propagating_errors: {processors: {filter: {error_mode: propagate, log_conditions: ['log.body["msg"] != nil']}}}
filter_hollow_parts: {otlp: *hollow, processors: {filter: {log_conditions: ['log.severity_text == "b"']}}}
filter_hollow_parts_by_resource: {otlp: *hollow, processors: {filter: {log_conditions: ['resource.attributes["r"] == 9']}}}
filter_hollow_parts_by_scope: {otlp: *hollow, processors: {filter: {log_conditions: ['scope.name == "x"']}}}
filter_two_forms: {processors: {filter: {log_conditions: ['log.flags == 1'], logs: {log_record: ["true"]}}}}
filter_ottl_and_include: {processors: {filter: {logs: {log_record: ["true"], include: {match_type: strict, bodies: [a]}}}}}
filter_metric_function: {processors: {filter: {logs: {log_record: ['HasAttrKeyOnDatapoint("a")']}}}}
include_severity: {processors: {filter: {logs: {include: {severity_number: {min: warn}}}}}}
include_severity_or_undefined: {processors: {filter: {logs: {include: {severity_number: {min: "10", match_undefined: true}}}}}}
include_severity_as_a_number: {processors: {filter: {logs: {include: {severity_number: {min: 10}}}}}}
include_severity_without_min: {processors: {filter: {logs: {include: {severity_number: {match_undefined: true}}}}}}
include_unknown_severity: {processors: {filter: {logs: {include: {severity_number: {min: loud}}}}}}
include_texts_without_match_type: {processors: {filter: {logs: {include: {severity_texts: [INFO]}}}}}
include_attributes_without_match_type: {processors: {filter: {logs: {include: {record_attributes: [{key: n, value: 1}]}}}}}
include_nothing_named: {processors: {filter: {logs: {include: {match_type: strict}, exclude: {match_type: strict}}}}}
include_and_exclude: {processors: {filter: {logs: {include: {match_type: strict, resource_attributes: [{key: service.name, value: shop}]}, exclude: {match_type: regexp, severity_texts: ["^[A-Z]"], record_attributes: [{key: password}]}}}}}
exclude_bodies: {processors: {filter: {logs: {exclude: {match_type: regexp, bodies: [paid, "^42$", msg]}}}}}
exclude_resource_and_record: {processors: {filter: {logs: {exclude: {match_type: strict, resource_attributes: [{key: host.name}], record_attributes: [{key: n, value: 2}]}}}}}

# attributes and resource
attributes_of_all: {processors: {attributes: {actions: [{action: hash, key: user.email}, {action: delete, key: password}, {action: insert, key: env, value: prod}]}}}
attributes_by_body_and_severity: {processors: {attributes: {include: {match_type: regexp, log_bodies: [e], log_severity_number: {min: 9}}, exclude: {match_type: strict, log_severity_texts: [ERROR]}, actions: &mark [{action: insert, key: hit, value: true}]}}}
attributes_by_resource_and_library: {processors: {attributes: {include: {match_type: strict, resources: [{key: host.name, value: a}], libraries: [{name: web}]}, exclude: {match_type: strict, attributes: [{key: n, value: 2}]}, actions: *mark}}}
attributes_by_undefined_severity: {processors: {attributes: {include: {log_severity_number: {min: 17, match_undefined: true}}, actions: *mark}}}
attributes_by_span_name: {processors: {attributes: {include: {match_type: strict, span_names: [a], attributes: [{key: n}]}, actions: *mark}}}
attributes_by_metric_name_too: {processors: {attributes: {include: {match_type: strict, metric_names: [a], attributes: [{key: password}]}, actions: *mark}}}
attributes_by_nothing: {processors: {attributes: {include: {match_type: strict}, actions: *mark}}}
resource: {processors: {resource: {attributes: [{action: upsert, key: host, from_attribute: host.name}]}}}
resource_detection: {env: {OTEL_RESOURCE_ATTRIBUTES: "zone=a,host.name=b"}, processors: {resource_detection: {detectors: [env], override: false}}}

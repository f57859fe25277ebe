_defaults:
  otlp: [[{resource: {attributes: {n: 83, text: "0123"}}, scopeMetrics: [{metrics: [{name: a, gauge: {dataPoints: [{asInt: 1}]}}, {name: "0123", gauge: {dataPoints: [{asInt: 1}]}}, {name: "yes", gauge: {dataPoints: [{asInt: 1}]}}]}]}]]
  processors: {transform: {}, filter: {}, batch: {}}
  env: {A: alpha, EMPTY: "", OCTAL: "0123", SECRET: pa$$w, REFERS: "${env:A}", NAMES: "[a, yes]", QUOTED: "'a'"}
expansion:
  config: |
    processors:
      transform:
        metric_statements:
          - set(resource.attributes["plain"], "${env:A} ${A} $A $1 $")
          - set(resource.attributes["escaped"], "$$1 $${1} $$$$ $$$")
          - set(resource.attributes["odd"], "$$${env:A}")
          - set(resource.attributes["default"], "${env:UNSET:-d} ${env:EMPTY:-d} ${env:UNSET:-} ${env:UNSET:-a:-b} ${UNSET}")
          - set(resource.attributes["nested"], "${env:UNSET:-${env:A}}")
          - set(resource.attributes["raw"], "${env:OCTAL} ${env:SECRET} ${env:REFERS} ${env:QUOTED}")
          - set(resource.attributes["after_escape"], "$${A} ${env:A}")
          - set(resource.attributes["same_twice"], "${A} $${A}")
          - set(resource.attributes["unclosed"], "} ${env:A")
          - set(resource.attributes["inline"], "${yaml:x}")
default_needs_a_scheme: {config: 'processors::batch::timeout: ${A:-1s}'}
dollar_in_reference: {config: 'processors::batch::timeout: ${env:UNSET:-$1}'}
empty_reference: {config: 'processors::batch::timeout: ${}'}
refers_to_itself: {env: {A: "${A}x"}, config: 'processors::batch::timeout: ${A}'}
text_field_takes_raw_text: {config: 'processors::filter::metrics::include: {match_type: strict, metric_names: ["${OCTAL}"]}'}
any_field_takes_parsed_value: {config: 'processors::filter::metrics::include: {match_type: strict, resource_attributes: [{key: n, value: "${OCTAL}"}]}'}
list_from_variable: {config: 'processors::filter::metrics::include: {match_type: strict, metric_names: "${NAMES}"}'}
list_from_commas: {config: 'processors::filter::metrics::include: {match_type: strict, metric_names: "a,yes"}'}
unset_is_the_zero_value: {config: 'processors::batch: {send_batch_size: "${UNSET}", send_batch_max_size: 1}'}
null_is_the_zero_value: {config: 'processors::batch: {send_batch_size: null, send_batch_max_size: 1}'}
yes_is_text: {config: 'processors::filter::metrics::include: {match_type: strict, metric_names: [yes]}'}
yes_is_no_bool: {config: 'exporters::otlp_grpc::wait_for_ready: yes'}
number_is_no_text: {config: 'processors::filter::metrics::include: {match_type: strict, metric_names: [0123]}'}
text_is_no_number: {config: 'processors::batch::send_batch_size: "5"'}
whole_float_as_int: {config: 'processors::batch: {send_batch_size: 1e0, send_batch_max_size: 0b1_0}'}
fraction_as_int: {config: 'processors::batch: {send_batch_size: 1.5, send_batch_max_size: 1.5}'}
negative_size: {config: 'processors::batch::send_batch_size: -1'}
duration_forms: {config: 'processors::batch::timeout: 1h2m3.5s4ms5µs'}
duration_in_days: {config: 'processors::batch::timeout: 1d'}
duration_without_unit: {config: 'processors::batch::timeout: "5"'}
duration_as_number: {config: 'processors::batch::timeout: 5000000000'}
duplicate_key: {config: "processors:\n  batch:\n    timeout: 1s\n    timeout: 2s\n"}
tab_after_key: {config: "processors:\n  batch:\n    timeout:\t1s\n"}
reference_in_flow_list: {config: 'processors::filter::metrics::include: {match_type: strict, metric_names: [${env:A}]}'}
anchors: {config: "processors:\n  batch/unused: &b {send_batch_size: 1, send_batch_max_size: 1}\n  batch: {<<: *b, send_batch_max_size: 2}\n"}
second_document: {config: "processors::batch::timeout: 1s\n---\nnonsense: true\n"}
windows_file: {config: "\ufeffprocessors:\r\n  transform:\r\n    metric_statements:\r\n      - |\r\n        set(resource.attributes[\"x\"], \"a\r\n        b\")\r\n"}
later_null_wipes: {config: "processors:\n"}
later_empty_map_keeps: {config: "processors: {}\n"}
later_list_replaces: {processors: {filter: {metric_conditions: ['metric.name == "a"']}}, config: 'processors::filter::metric_conditions: [metric.name == "yes"]'}
not_a_map: {config: "[1]"}
unknown_top_level_key: {config: "pipelines: {}"}
unknown_key: {config: 'processors::batch::Timeout: 1s'}
unused_component_is_checked: {config: 'processors::batch/unused::nope: 1'}
unused_unknown_type: {config: 'processors::nope: {}'}
undefined_reference: {config: 'service::pipelines::metrics::processors: [batch/nope]'}
processor_twice: {config: 'service::pipelines::metrics::processors: [batch, batch]'}
exporter_twice: {config: 'service::pipelines::metrics::exporters: [otlp_grpc, otlp_grpc]'}
no_exporters: {config: 'service::pipelines::metrics::exporters: []'}
id_with_spaces: {config: "processors:\n  batch / x/y: {}\nservice::pipelines::metrics::processors: [batch/x/y]"}
id_with_symbol: {config: "processors::batch/a+b: {}"}
id_without_name: {config: "processors::batch/: {}"}
unknown_signal: {config: "service::pipelines::events: {receivers: [otlp], exporters: [otlp_grpc]}"}
fan_out:
  config: |
    processors::transform/b::metric_statements: ['set(resource.attributes["branch"], "b")']
    processors::transform::metric_statements: ['set(resource.attributes["branch"], "b")']
    service::pipelines::metrics/b: {receivers: [otlp], processors: [transform/b], exporters: [otlp_grpc]}
endpoint_without_port: {config: 'exporters::otlp::endpoint: example.com'}
no_endpoint: {config: 'exporters::otlp: {}'}
headers_as_a_list: {config: 'exporters::otlp_grpc::headers: [{name: X-Team, value: a}]'}
no_consumers: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, num_consumers: 0}'}
retry_ends_before_it_starts: {config: 'exporters::otlp_grpc::retry_on_failure: {max_elapsed_time: 1s}'}
telemetry_address: {config: 'service::telemetry::metrics::address: 127.0.0.1:0', we_accept: "older operators still write it"}
prometheus_without_jobs: {config: 'receivers::prometheus::config: {}'}
prometheus_fractional_duration: {config: 'receivers::prometheus::config::scrape_configs: [{job_name: a, scrape_interval: 1.5s}]'}
prometheus_duration_in_days: {config: 'receivers::prometheus::config::scrape_configs: [{job_name: 1, scrape_interval: 1d, honor_labels: yes}]'}
prometheus_timeout_above_interval: {config: 'receivers::prometheus::config::scrape_configs: [{job_name: a, scrape_interval: 1s, scrape_timeout: 2s}]'}
prometheus_job_twice: {config: 'receivers::prometheus::config::scrape_configs: [{job_name: a}, {job_name: a}]'}
prometheus_url_as_target: {config: 'receivers::prometheus::config::scrape_configs: [{job_name: a, static_configs: [{targets: ["http://a:1/metrics"]}]}]'}
prometheus_two_kinds_of_auth: {config: 'receivers::prometheus::config::scrape_configs: [{job_name: a, bearer_token: t, basic_auth: {username: u}}]'}
prometheus_missing_credentials: {config: 'receivers::prometheus::config::scrape_configs: [{job_name: a, authorization: {credentials_file: /no/such/file}}]'}
prometheus_rule_files: {config: 'receivers::prometheus::config: {rule_files: [a.yml], scrape_configs: [{job_name: a}]}'}
prometheus_empty_sections: {config: 'receivers::prometheus::config: {rule_files: [], alerting: {}, global: {evaluation_interval: 1m}, scrape_configs: [{job_name: a}]}'}
snake_case_ahead_of_the_collector: {config: 'processors::group_by_attrs: {}', we_accept: "every component has a snake-case name"}
queue_batch_with_the_sizer_requests: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, sizer: requests, batch: {}}', processors: {}}
queue_batch_with_its_own_sizer: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, sizer: requests, batch: {sizer: items, min_size: 1}}', processors: {}}
queue_batch_larger_than_the_queue: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, sizer: items, queue_size: 10, batch: {min_size: 11}}', processors: {}}
queue_batch_by_default: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, batch: }', processors: {}}
queue_batch_without_a_timeout: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, batch: {flush_timeout: 0s}}', processors: {}}
queue_batch_max_below_min: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, batch: {min_size: 5, max_size: 4}}', processors: {}}
queue_batch_that_splits: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, num_consumers: 1, batch: {min_size: 1, max_size: 2}}', processors: {}}
queue_in_bytes: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, sizer: bytes, queue_size: 100000}', processors: {}}
queue_smaller_than_a_request: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, sizer: items, queue_size: 2}', processors: {}}
queue_waiting_for_the_result: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, wait_for_result: true}', processors: {}}
queue_waiting_with_storage: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, wait_for_result: true, storage: file_storage}', processors: {}}
queue_with_missing_storage: {config: 'exporters::otlp_grpc::sending_queue: {enabled: true, storage: file_storage}', processors: {}}

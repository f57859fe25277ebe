_defaults:
  scenario: service
  otlp: [[{scopeMetrics: [{metrics: [{name: a, gauge: {dataPoints: [{asDouble: 0}]}}]}]}]]
  calls: [{}]
http_protobuf: {}
http_compression: {calls: [{compress: gzip}, {compress: zlib}, {compress: deflate}, {compress: snappy}, {compress: x-snappy-framed}, {compress: zstd}, {compress: lz4}]}
http_json:
  calls:
    - headers: {content-type: "application/json; charset=utf-8"}
      json:
        resource_metrics:
          - unknown: {a: 1}
            scopeMetrics:
              - metrics:
                  - {name: s, sum: {aggregationTemporality: AGGREGATION_TEMPORALITY_DELTA, dataPoints: [{as_int: 5, timeUnixNano: 7}, {asInt: "6"}, {asDouble: NaN}, {asDouble: "1.5"}]}}
                  - {name: g, gauge: {dataPoints: [{asDouble: 1, attributes: [{key: b, value: {bytesValue: AQI=}}], exemplars: [{traceId: 0AF7651916cd43dd8448eb211c80319c, span_id: b7ad6b7169203331}]}]}}
http_malformed:
  calls:
    - {body: "\x7f\x7f"}
    - {body: "{", headers: {content-type: application/json}}
    - {json: []}
    - {json: {resourceMetrics: 7}}
    - {json: {resourceMetrics: [{scopeMetrics: [{metrics: [{gauge: {dataPoints: [{exemplars: [{traceId: abcd}]}]}}]}]}]}}
    - {headers: {content-encoding: gzip}}
    - {headers: {content-encoding: br}}
    - {headers: {content-type: text/plain}}
    - {method: GET}
    - {path: /v1/traces}
    - {path: /}
    - {}
http_text_in_place_of_an_object:
  calls:
    - {json: {resourceMetrics: [x]}}
    - {json: {resourceMetrics: [{resource: {attributes: [{key: service.name, value: api}]}}]}}
http_half_a_surrogate_pair:
  calls:
    - {body: '{"\ud800": 1}', headers: {content-type: application/json}}
    - {body: '{"resourceMetrics": [{"scopeMetrics": [{"metrics": [{"name": "a\ud800", "gauge": {"dataPoints": [{}]}}]}]}]}', headers: {content-type: application/json}}
id_of_the_wrong_length: {otlp: [[{scopeMetrics: [{metrics: [{gauge: {dataPoints: [{exemplars: [{traceId: YWJj}]}]}}]}]}]], calls: [{}, {grpc: ""}]}
fan_out_keeps_the_status:
  answers: [{status: 400}, {status: 400}]
  config: |
    exporters::otlp_http: &web {endpoint: "${WEB}", sending_queue: {enabled: false}}
    exporters::otlp_http/b: *web
    service::pipelines::metrics::exporters: [otlp_http, otlp_http/b]
absurd_retry_after:
  answers: [{status: 503, headers: {Retry-After: "9999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999999"}}]
  config: |
    exporters::otlp_http: {endpoint: "${WEB}", sending_queue: {enabled: false}, retry_on_failure: {enabled: false}}
    service::pipelines::metrics::exporters: [otlp_http]
http_empty: {calls: [{body: ""}, {json: {}}]}
http_too_large: {we_differ: "a body past the limit is 413, as OTLP asks", config: "receivers::otlp::protocols::http::max_request_body_size: 100", calls: [{times: 50}, {times: 50, compress: gzip}, {times: 2}]}
http_own_path: {config: "receivers::otlp::protocols::http: {metrics_url_path: in, response_headers: {x-team: ml}}", calls: [{path: /in}, {}]}
http_cors:
  config: 'receivers::otlp::protocols::http::cors: {allowed_origins: ["https://*.example.com"], max_age: 60}'
  calls:
    - {method: OPTIONS, headers: {origin: "https://a.example.com", access-control-request-method: POST, access-control-request-headers: content-type}}
    - {method: OPTIONS, headers: {origin: "https://a.example.com", access-control-request-method: POST, access-control-request-headers: x-other}}
    - {method: OPTIONS, headers: {origin: "https://example.org", access-control-request-method: POST}}
    - {headers: {origin: "https://a.example.com"}}
grpc_statuses: {calls: [{grpc: "", gzip: true}, {grpc: "", body: ""}, {grpc: "", body: "\x7f\x7f"}, {grpc: "", times: 300000}, {grpc: /opentelemetry.proto.collector.trace.v1.TraceService/Export}]}
pipeline_error:
  config: |
    processors::transform: {error_mode: propagate, metric_statements: ['set(metric.name, 1)']}
    service::pipelines::metrics::processors: [transform]
  calls: [{}, {json: {resourceMetrics: [{scopeMetrics: [{metrics: [{gauge: {dataPoints: [{}]}}]}]}]}}, {grpc: ""}]
no_protocol: {config: "receivers::otlp/none: {protocols: {}}"}
_to_web: &to_web |
  exporters::otlphttp: {endpoint: "${WEB}/base/", headers: {x-team: ml}, sending_queue: {enabled: false}, retry_on_failure: {initial_interval: 10ms}}
  service::pipelines::metrics::exporters: [otlphttp]
otlp_http_protobuf: {config: *to_web, otlp: [every_type]}
otlp_http_retries: {config: *to_web, answers: [{status: 429}, {status: 502}, {status: 503, headers: {Retry-After: "0"}}, {status: 504}, {status: 202}]}
otlp_http_gives_up: {config: *to_web, answers: [{status: 400}, {status: 401}, {status: 404}, {status: 413}, {status: 500}], calls: [{}, {}, {grpc: ""}, {}, {grpc: ""}]}
otlp_http_odd_success: {config: *to_web, answers: [{body: "<html>", headers: {Content-Type: text/html}}, {body: '{"partialSuccess":{"rejectedDataPoints":"1"}}', headers: {Content-Type: application/json}}, {body: "{", headers: {Content-Type: application/json}}], calls: [{}, {}, {}]}
otlp_http_json:
  otlp: [every_type]
  config: |
    exporters::otlp_http: {metrics_endpoint: "${WEB}/own?a=b", encoding: json, compression: none}
    service::pipelines::metrics::exporters: [otlp_http]
otlp_http_zstd: {config: "exporters::otlp_http: {endpoint: '${WEB}', compression: zstd}\nservice::pipelines::metrics::exporters: [otlp_http]"}
otlp_http_snappy: {config: "exporters::otlp_http: {endpoint: '${WEB}', compression: snappy}\nservice::pipelines::metrics::exporters: [otlp_http]"}
otlp_http_deflate: {config: "exporters::otlp_http: {endpoint: '${WEB}', compression: deflate}\nservice::pipelines::metrics::exporters: [otlp_http]"}
otlp_http_without_endpoint: {config: "exporters::otlp_http: {}"}
otlp_http_unused_for_traces: {config: "exporters::otlp_http::traces_endpoint: ${WEB}"}
otlp_http_only_for_traces: {config: "exporters::otlp_http::traces_endpoint: ${WEB}\nservice::pipelines::metrics::exporters: [otlp_http]"}
file_json: {file: lines, otlp: [every_type], config: "exporters::file::path: ${FILE}\nservice::pipelines::metrics::exporters: [file]"}
file_append: {file: lines, calls: [{}, {}], config: "exporters::file: {path: '${FILE}', append: true}\nservice::pipelines::metrics::exporters: [file]"}
file_rotation_keeps_the_old: {file: lines, config: "exporters::file: {path: '${FILE}', rotation: {max_megabytes: 1}}\nservice::pipelines::metrics::exporters: [file]"}
file_proto: {file: proto, calls: [{}, {}], config: "exporters::file: {path: '${FILE}', format: proto}\nservice::pipelines::metrics::exporters: [file]"}
file_zstd: {file: zstd json, config: "exporters::file: {path: '${FILE}', compression: zstd}\nservice::pipelines::metrics::exporters: [file]"}
file_without_path: {config: "exporters::file: {}"}
file_append_and_rotation: {config: "exporters::file: {path: '${FILE}', append: true, rotation: {max_days: 1}}"}
file_in_no_folder: {config: "exporters::file::path: ${FILE}.d/out\nservice::pipelines::metrics::exporters: [file]"}
nop: {config: "exporters::nop:\nservice::pipelines::metrics::exporters: [nop]"}
forward:
  config: |
    connectors::forward:
    processors::transform::metric_statements: ['set(metric.unit, Concat([metric.unit, "+"], ""))']
    service::pipelines::metrics: {processors: [transform], exporters: [forward]}
    service::pipelines::metrics/b: {receivers: [forward], processors: [transform], exporters: [otlp_grpc]}
    service::pipelines::metrics/c: {receivers: [forward], processors: [transform], exporters: [otlp_grpc]}
forward_to_nowhere: {config: "connectors::forward:\nservice::pipelines::metrics::exporters: [forward]"}
forward_from_nowhere: {config: "connectors::forward:\nservice::pipelines::metrics::receivers: [otlp, forward]"}
forward_in_a_circle: {config: "connectors::forward:\nservice::pipelines::metrics: {receivers: [otlp, forward], exporters: [forward]}"}
forward_unused: {config: "connectors::forward:"}
health_check:
  config: "extensions::health_check::endpoint: ${HEALTH}\nservice::extensions: [health_check]"
  calls: [{to: HEALTH, method: GET, path: /}, {to: HEALTH, method: GET, path: /any/where}]
health_check_with_own_words:
  config: "extensions::health_check: {endpoint: '${HEALTH}', path: /up, response_body: {healthy: fine}}\nservice::extensions: [health_check]"
  calls: [{to: HEALTH, method: GET, path: /up}, {to: HEALTH, method: GET, path: /}]
health_check_with_a_bad_path: {config: "extensions::health_check::path: up"}
extension_not_defined: {config: "service::extensions: [health_check]"}
bearer_server:
  config: |
    extensions::bearertokenauth::tokens: [one, two]
    receivers::otlp::protocols: {http: {auth: {authenticator: bearertokenauth}}, grpc: {auth: {authenticator: bearertokenauth}}}
    service::extensions: [bearertokenauth]
  calls: [{}, {headers: {authorization: Bearer two}}, {headers: {authorization: bearer two}}, {headers: {authorization: Bearer three}}, {grpc: ""}, {grpc: "", headers: {authorization: Bearer one}}]
bearer_client:
  secret: "filed # the first\nsecond\n"
  config: |
    extensions::bearertokenauth: {filename: "${SECRET_FILE}", token: inline, header: X-Team, scheme: ""}
    exporters::otlp_http: {endpoint: "${WEB}", auth: {authenticator: bearertokenauth}}
    service: {extensions: [bearertokenauth], pipelines: {metrics: {exporters: [otlp_http]}}}
bearer_without_token: {config: "extensions::bearertokenauth: {}"}
bearer_over_plain_grpc: {config: "extensions::bearertokenauth::token: t\nexporters::otlp_grpc::auth::authenticator: bearertokenauth\nservice::extensions: [bearertokenauth]"}
authenticator_not_listed: {config: "extensions::bearertokenauth::token: t\nreceivers::otlp::protocols::http::auth::authenticator: bearertokenauth"}
basic_server:
  secret: "ann:from-file\nsha:{SHA}GpHWL3ymc5liWkNopqtdSjuqYHM=\ncrypt:$2a$04$Wbuu1E0n8e0C8vKLA.kYFOPj4U6okPlnIq3./pFzp2nUFoHRiGmUW\n"
  config: |
    extensions::basicauth::htpasswd: {file: "${SECRET_FILE}", inline: "ann:in:line"}
    receivers::otlp::protocols: {http: {auth: {authenticator: basicauth}}, grpc: {auth: {authenticator: basicauth}}}
    service::extensions: [basicauth]
  calls: [{}, {basic: "ann:in:line"}, {basic: "ann:from-file"}, {basic: "sha:pw"}, {basic: "sha:no"}, {basic: "crypt:no"}, {basic: "crypt:pw"}, {basic: "crypt:pw"}, {basic: "crypt:no"}, {basic: "nobody:"}, {headers: {authorization: "Basic !"}}, {grpc: "", basic: "sha:pw"}, {grpc: ""}]
basic_client:
  config: |
    extensions::basicauth::client_auth: {username: ann, password: "p:é"}
    exporters::otlp_http: {endpoint: "${WEB}", auth: {authenticator: basicauth}}
    service: {extensions: [basicauth], pipelines: {metrics: {exporters: [otlp_http]}}}
basic_for_both_sides: {config: "extensions::basicauth: {htpasswd: {inline: 'a:b'}, client_auth: {username: a}}"}

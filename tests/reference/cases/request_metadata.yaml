_defaults:
  scenario: service
  otlp: [[{scopeMetrics: [{metrics: [{name: a, gauge: {dataPoints: [{asDouble: 0, attributes: {kept: old}}]}}]}]}]]
  calls:
    - {headers: {x-tenant: ann}}
    - {headers: {x-tenant: bob}, grpc: ""}
    - {headers: {x-tenant: [ann, bob]}}
    - {headers: {x-tenant: [ann, bob]}, grpc: ""}
    - {headers: {x-tenant: ""}}
    - {}
    - {headers: {x-tenant: ann, x-other: "1"}, grpc: ""}
from_context:
  config: |
    receivers::otlp::protocols: {grpc: {include_metadata: true}, http: {include_metadata: true}}
    processors::attributes::actions:
      - {action: insert, key: prefixed, from_context: metadata.x-tenant}
      - {action: insert, key: bare, from_context: X-Tenant}
      - {action: insert, key: kept, from_context: x-tenant}
      - {action: update, key: absent, from_context: x-tenant}
      - {action: update, key: kept, from_context: x-other}
      - {action: upsert, key: defaulted, from_context: x-tenant, default_value: 7}
      - {action: upsert, key: hashed, from_context: x-tenant}
      - {action: hash, key: hashed}
      - {action: upsert, key: user, from_context: auth.username}
    processors::resource::attributes:
      - {action: upsert, key: tenant, from_context: metadata.x-tenant}
      - {action: upsert, key: address, from_context: client.address}
    service::pipelines::metrics::processors: [attributes, resource]
not_included_by_default:
  config: |
    processors::resource::attributes:
      - {action: upsert, key: tenant, from_context: x-tenant}
      - {action: upsert, key: address, from_context: client.address}
    service::pipelines::metrics::processors: [resource]
logs_through_a_connector:
  signal: logs
  otlp: [[{scopeLogs: [{logRecords: [{body: a}]}]}]]
  config: |
    receivers::otlp::protocols: {grpc: {include_metadata: true}, http: {include_metadata: true}}
    connectors::forward: {}
    processors::transform::log_statements: ['set(log.body, "b")']
    processors::attributes::actions: [{action: upsert, key: tenant, from_context: x-tenant}]
    service::pipelines:
      logs: {processors: [transform], exporters: [forward]}
      logs/second: {receivers: [forward], processors: [attributes], exporters: [otlp_grpc]}
host:
  calls: [{headers: {host: example.test}}]
  config: |
    receivers::otlp::protocols::http::include_metadata: true
    processors::resource::attributes: [{action: upsert, key: host, from_context: host}]
    service::pipelines::metrics::processors: [resource]
basic_auth:
  calls: [{basic: "ann:a"}, {basic: "bob:b", grpc: ""}]
  config: |
    extensions::basicauth::htpasswd::inline: "ann:a\nbob:b"
    receivers::otlp::protocols: {http: {auth: {authenticator: basicauth}}, grpc: {auth: {authenticator: basicauth}}}
    processors::resource::attributes:
      - {action: upsert, key: user, from_context: auth.username}
      - {action: upsert, key: raw, from_context: auth.raw}
      - {action: upsert, key: unknown, from_context: auth.subject}
      - {action: upsert, key: header, from_context: authorization}
    service: {extensions: [basicauth], pipelines: {metrics: {processors: [resource]}}}
two_sources:
  config: |
    processors::resource::attributes: [{action: upsert, key: a, from_attribute: b, from_context: c}]
    service::pipelines::metrics::processors: [resource]
from_context_in_delete:
  config: |
    processors::resource::attributes: [{action: delete, key: a, from_context: c}]
    service::pipelines::metrics::processors: [resource]
batch_drops_metadata:
  config: |
    receivers::otlp::protocols: {grpc: {include_metadata: true}, http: {include_metadata: true}}
    processors::batch::timeout: 1h
    processors::resource::attributes:
      - {action: upsert, key: tenant, from_context: x-tenant}
      - {action: upsert, key: address, from_context: client.address}
    service::pipelines::metrics::processors: [batch, resource]
batch_by_metadata_keys:
  any_order: true
  config: |
    receivers::otlp::protocols: {grpc: {include_metadata: true}, http: {include_metadata: true}}
    processors::batch: {timeout: 1h, metadata_keys: [X-Tenant]}
    processors::resource::attributes:
      - {action: upsert, key: tenant, from_context: x-tenant}
      - {action: upsert, key: other, from_context: x-other}
    service::pipelines::metrics::processors: [batch, resource]
batch_cardinality_limit:
  any_order: true
  config: |
    receivers::otlp::protocols: {grpc: {include_metadata: true}, http: {include_metadata: true}}
    processors::batch: {timeout: 0s, metadata_keys: [x-tenant], metadata_cardinality_limit: 2}
    processors::resource::attributes: [{action: upsert, key: tenant, from_context: x-tenant}]
    service::pipelines::metrics::processors: [batch, resource]
batch_key_twice:
  config: |
    processors::batch::metadata_keys: [a, A]
    service::pipelines::metrics::processors: [batch]
queue_partitions:
  any_order: true
  config: |
    receivers::otlp::protocols: {grpc: {include_metadata: true}, http: {include_metadata: true}}
    processors::resource::attributes: [{action: upsert, key: tenant, from_context: x-tenant}]
    exporters::otlp_grpc::sending_queue: {enabled: true, batch: {flush_timeout: 1h, partition: {metadata_keys: [X-Tenant]}}}
    service::pipelines::metrics::processors: [resource]
queue_key_twice:
  config: "exporters::otlp_grpc::sending_queue: {enabled: true, batch: {partition: {metadata_keys: [a, A]}}}"
value_in_utf_8:
  calls: [{headers: {x-tenant: "zoë"}}]
  config: |
    receivers::otlp::protocols::http::include_metadata: true
    processors::resource::attributes: [{action: upsert, key: tenant, from_context: x-tenant}]
    service::pipelines::metrics::processors: [resource]

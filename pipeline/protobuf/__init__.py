"""Protobuf helpers that OTLP, Prometheus and KEDA's protocol share."""

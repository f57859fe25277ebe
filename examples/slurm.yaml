# Nodes, CPUs, GPUs and jobs of several Slurm clusters, with no exporter. See docs/guides/slurm.md.

receivers:
  slurm:
    collection_interval: ${env:COLLECTION_INTERVAL:-15s}
    timeout: 10s
    # job_labels: [account, user]  # Tells whose jobs they are.
    clusters:
      # Through slurmrestd. `scontrol token lifespan=86400 > FILE` writes the file, which may be replaced at any time.
      - name: east
        endpoint: ${env:SLURMRESTD:-http://localhost:6820}
        user: ${env:SLURM_USER:-slurm}
        token_file: ${env:SLURM_TOKEN_FILE:-/etc/otel-pipeline/east.jwt}
      # Through sinfo, squeue and scontrol, each with `--clusters=west`.
      - name: west

exporters:
  otlp_grpc:
    endpoint: ${env:OTLP_ENDPOINT:-localhost:4317}
    tls:
      insecure: true

service:
  pipelines:
    metrics:
      receivers: [slurm]
      exporters: [otlp_grpc]

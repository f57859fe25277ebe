# Any image whose `python` is 3.11 or later and has venv. The tests run on 3.11.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
COPY . /source
RUN python -m venv /opt/otel-pipeline \
    && /opt/otel-pipeline/bin/pip install --no-cache-dir --no-compile --require-hashes -r /source/requirements.lock \
    && /opt/otel-pipeline/bin/pip install --no-cache-dir --no-compile --no-deps /source \
    && /opt/otel-pipeline/bin/pip check \
    && /opt/otel-pipeline/bin/pip uninstall --yes pip setuptools \
    && install -D -m 644 /source/examples/collector.yaml /etc/otel-pipeline/collector.yaml \
    && install -D -m 644 /source/examples/rules/gpu.yaml /etc/otel-pipeline/rules/gpu.yaml
# A read-only root cannot keep bytecode. Hashes, unlike file times, outlast a builder that resets the times.
RUN python -m compileall -q -f -j 0 --invalidation-mode checked-hash /opt/otel-pipeline/lib

FROM ${BASE}
# Python's own images leave out the standard library's bytecode.
RUN python -m compileall -q -f -j 0 --invalidation-mode checked-hash -x '/(tests?|site-packages|idlelib|lib2to3)/' \
    "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/otel-pipeline /opt/otel-pipeline
COPY --from=build /etc/otel-pipeline /etc/otel-pipeline
# A number, so that Kubernetes can tell that it is not root. Any other works as well.
USER 10001:10001
# The OpenTelemetry Operator passes arguments only.
ENTRYPOINT ["/opt/otel-pipeline/bin/otel-pipeline"]
CMD ["--config=/etc/otel-pipeline/collector.yaml"]

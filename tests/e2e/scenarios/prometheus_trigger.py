"""KEDA's own `prometheus` trigger asks us under /keda, with a token. It scales up and down, and holds in an outage."""

import asyncio

from tests.e2e.api import named
from tests.e2e.autoscaling import ERROR, Autoscaled, without_scale_down_window
from tests.e2e.objects import service
from tests.e2e.workloads import bystander, model
from tests.support.pods import manifest, the

_QUERY = 'sum by (model_name) (rate(vllm:generation_tokens_total{model_name="llama"}[1m]))'
_SERVER, _TOKEN = "http://keda-otel-scaler.keda.svc:9090", "a-token-for-keda"
_TARGET, _LIGHT, _HEAVY = 1000, 500, 3600  # Tokens a second.
_RBAC = "rbac.authorization.k8s.io/v1"

_CONFIG = f"""
extensions:
  health_check: {{endpoint: "0.0.0.0:13133"}}
  bearertokenauth: {{token: {_TOKEN}}}
receivers:
  prometheus:
    config:
      scrape_configs:
        - job_name: vllm
          scrape_interval: 5s
          kubernetes_sd_configs:
            - role: pod
              namespaces: {{names: [inference]}}
              selectors: [{{role: pod, label: app=llama, field: status.phase=Running}}]
          relabel_configs:
            - {{source_labels: [__meta_kubernetes_pod_ip], target_label: __address__, replacement: "$$1:8000"}}
exporters:
  keda_scaler:
    endpoint: 0.0.0.0:4318
    http_endpoint: 0.0.0.0:9090
    auth: {{authenticator: bearertokenauth}}
service:
  extensions: [health_check, bearertokenauth]
  pipelines:
    metrics: {{receivers: [prometheus], exporters: [keda_scaler]}}
"""


def scraping_scaler():
    """The Deployment of scaler.yaml, with a config that scrapes the servers, and the right to find them."""
    objects, name = manifest("scaler.yaml"), "keda-otel-scaler"
    config, deployment = the("ConfigMap", objects), the("Deployment", objects)
    config["data"]["collector.yaml"] = _CONFIG
    deployment["spec"]["template"]["spec"] |= {"serviceAccountName": name, "automountServiceAccountToken": True}
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]}]
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": "keda", "name": name}],
    }
    return [
        named("v1", "ServiceAccount", "keda", name),
        named(_RBAC, "Role", "inference", name, rules=rules),
        named(_RBAC, "RoleBinding", "inference", name, **binding),
        service("keda", name, name, http=(9090, 9090)),
        config,
        deployment,
    ]


def credentials(name, token):
    reference = {"parameter": "bearerToken", "name": name, "key": "token"}
    return [
        named("v1", "Secret", "inference", name, stringData={"token": token}),
        named("keda.sh/v1alpha1", "TriggerAuthentication", "inference", name, spec={"secretTargetRef": [reference]}),
    ]


def scaled(name, address, authentication="scaler"):
    metadata = {"serverAddress": address, "query": _QUERY, "threshold": str(_TARGET), "authModes": "bearer"}
    trigger = {"type": "prometheus", "metadata": metadata, "authenticationRef": {"name": authentication}}
    spec = {"scaleTargetRef": {"name": name}, "minReplicaCount": 1, "maxReplicaCount": 8, "triggers": [trigger]}
    return without_scale_down_window(named("keda.sh/v1alpha1", "ScaledObject", "inference", name, spec=spec))


async def reads_about(site, autoscaled, load, timeout):
    async def has_come():
        await asyncio.sleep(1)
        reading = await autoscaled.reading()
        return reading != ERROR and abs(reading - load) <= load * 0.02

    await site.until(has_come, f"KEDA reads about {load}", timeout)


async def run(site):
    site.start_keda()
    site.workloads.tokens_per_second = _LIGHT
    await site.apply(model("llama", 1, "vllm"), bystander("plain", 1), bystander("wrong-token", 1), *scraping_scaler())
    await site.apply(*credentials("scaler", _TOKEN), *credentials("wrong", "another-token"))
    # The second asks Prometheus's own route, to show that the outage is one that can scale a service down.
    objects = scaled("llama", f"{_SERVER}/keda"), scaled("plain", _SERVER), scaled("wrong-token", _SERVER, "wrong")
    await site.apply(*objects)
    llama, plain, refused = (Autoscaled(site, one) for one in objects)
    async with llama.readings("everything starts") as readings:
        await reads_about(site, llama, _LIGHT, timeout=300)
    assert all(one == ERROR or abs(one - _LIGHT) < _LIGHT * 0.1 for one in readings), readings

    site.workloads.tokens_per_second = _HEAVY
    await llama.comes_to(4, timeout=150)
    await plain.comes_to(4, timeout=90)
    await asyncio.sleep(60)  # The new pods' ranges fill.
    await reads_about(site, llama, _HEAVY, timeout=30)
    assert await refused.reading() == ERROR and refused.replicas == [1], refused.replicas
    assert any("401" in event for event in await refused.events())
    scaled_up = list(llama.replicas)
    assert scaled_up == sorted(scaled_up) and scaled_up[-1] == 4, scaled_up

    async with llama.readings("every server's page fails") as readings:
        site.workloads.failing = {"vllm"}
        await llama.reads(ERROR, timeout=20)
        await asyncio.sleep(100)
    assert all(one == ERROR or one > _HEAVY * 0.9 for one in readings), readings
    site.say(f"replicas: {llama.replicas}; on Prometheus's own route: {plain.replicas}")
    assert plain.replicas[-1] == 1
    site.say(f"KEDA's last event: {(await llama.events())[-1]}")

    async with llama.readings("they recover") as readings:
        site.workloads.failing = set()
        await reads_about(site, llama, _HEAVY, timeout=90)
        await asyncio.sleep(30)
    assert all(one == ERROR or abs(one - _HEAVY) < _HEAVY * 0.1 for one in readings), readings
    assert llama.replicas == scaled_up, llama.replicas

    site.workloads.tokens_per_second = 0
    await llama.comes_to(1, timeout=150)
    await llama.reads(0, timeout=90)
    site.say(f"replicas: {llama.replicas}")

"""Plain Kubernetes objects, for what the examples expect to be there."""

from tests.e2e.api import named


def workload(kind, namespace, name, containers, replicas=None, **pod_spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, **pod_spec}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return named("apps/v1", kind, namespace, name, spec=spec | ({} if replicas is None else {"replicas": replicas}))


def service(namespace, name, app, **ports):
    """Each port is a pair: the Service's and the pod's."""
    listed = [{"name": key, "port": port, "targetPort": target} for key, (port, target) in ports.items()]
    made = named("v1", "Service", namespace, name, spec={"selector": {"app": app}, "ports": listed})
    made["metadata"]["labels"] = {"app": app}
    return made


def service_monitor(namespace, app, port, **labels):
    spec = {"selector": {"matchLabels": {"app": app}}, "endpoints": [{"port": port, "interval": "5s"}]}
    made = named("monitoring.coreos.com/v1", "ServiceMonitor", namespace, app, spec=spec)
    made["metadata"]["labels"] = labels
    return made

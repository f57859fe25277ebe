"""The errors for mistakes in kubernetes_sd_configs."""

import re

import pytest

from pipeline import ConfigError
from pipeline.service.config import load
from tests.support.peers import Sink
from tests.support.rig import location, pipeline

SERVER = {"api_server": "http://127.0.0.1:1"}


def check(entry):
    job = {"job_name": "pods", "kubernetes_sd_configs": [{"role": "pod", **entry}]}
    load([location(pipeline({"prometheus": {"config": {"scrape_configs": [job]}}}, Sink(port=1)))])


def selecting(**selector):
    return {"selectors": [{"role": "pod", **selector}]}


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({**SERVER, "kubeconfig_file": "x"}, "kubeconfig_file: cannot be set together with api_server"),
        ({"bearer_token": "x"}, "bearer_token: needs api_server; without it, the pod's service account"),
        ({"kubeconfig_file": "x", "tls_config": {"ca_file": "x"}}, "tls_config: needs api_server"),
        ({**SERVER, "namespaces": {"own_namespace": True}}, "own_namespace: works only inside the cluster"),
        (selecting(role="service"), "role: the role pod selects only by pod, node"),
        ({"selectors": [{"role": "pod"}, {"role": "pod"}]}, "role: has a selector already"),
        *[
            (selecting(label=text), f'label: "{text}" is not a label selector')
            for text in ("a b", "a in (b", "a=b,", "!a=b", "a>b", "a=b c", "a/b/c=d", "a=-x", "app: web")
        ],
        *[(selecting(field=text), f'field: "{text}" is not a field selector') for text in ("a", "a=b=c", "a in (b)")],
    ],
)
def test_a_mistake_is_refused_with_its_key(entry, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        check(entry)


@pytest.mark.parametrize(
    "entry",
    [
        {"follow_redirects": True, "enable_http2": True, "kubeconfig_file": ""},  # As the operator writes it.
        *[
            selecting(label=text)
            for text in ("a=", "a in ()", "a>1", " a == b , !c ", "example.com/a_b notin (x, y.z),in,c!=d")
        ],
        *[selecting(field=text) for text in ("a=b,", "a=b\\,c", "spec.nodeName==,status.phase!=Failed")],
    ],
)
def test_what_prometheus_takes_is_taken(entry):
    check(entry)

"""Pages that change from one stage to the next, and the jobs that scrape them. None is a scrape that fails."""

STAGES = 8
OPENMETRICS_JOB = "openmetrics"


def _histogram(name, labels, stage, bounds):
    counts = [(stage % 5 + 1) * (index + 1) for index in range(len(bounds))]  # It resets at stage 5.
    buckets = [f'{name}_bucket{{{labels},le="{bound}"}} {count}' for bound, count in zip(bounds, counts, strict=True)]
    return [*buckets, f"{name}_sum{{{labels}}} {counts[-1] * 0.3}", f"{name}_count{{{labels}}} {counts[-1]}"]


def _server(stage):
    yield "# TYPE vllm:num_requests_waiting gauge"
    for number, model in enumerate(("llama", "embed", r"a\"b\\c\né")):
        if (stage + number) % 4 != 3:  # Each leaves, and returns.
            yield f'vllm:num_requests_waiting{{model="{model}",empty="",_private="x"}} {stage * number}'
    yield from ("# TYPE requests_total counter", f'requests_total{{code="200"}} {stage % 5 * 7}')
    yield from ("# TYPE nv_inference_count counter", f"nv_inference_count {stage * 3}")
    yield from ("# TYPE DCGM_FI_DEV_GPU_UTIL gauge", f'DCGM_FI_DEV_GPU_UTIL{{gpu="0",UUID="GPU-1"}} {stage}')
    yield f'DCGM_FI_DEV_GPU_UTIL{{gpu="1",UUID="GPU-2"}} {(5, 9223372036854775794)[stage % 2]}'
    yield from ("# TYPE odd gauge", f"odd {('1', 'NaN', '+Inf', '-Inf', '1e-300')[stage % 5]}")
    yield from (f'untyped{{le="1",quantile="0.50"}} {stage}', "untyped_total 4", "twice__underscored 1")
    if stage > 1:
        yield from ("# TYPE late gauge", "late 1")
    yield "# TYPE wait_seconds histogram"
    yield from _histogram("wait_seconds", 'by="go"', stage, ("1e-05", "0.5", "1", "10", "1e+06", "+Inf"))
    if stage != 2:
        yield from _histogram("wait_seconds", 'by="python"', stage, ("-1.0", "0.0", "0.50", "1.0", "1000000.0", "+Inf"))
    yield "# TYPE pause_seconds summary"
    for share in ("0", "0.50", "0.99", "1"):
        yield f'pause_seconds{{quantile="{share}"}} {"NaN" if stage in (0, 6) else stage + float(share)}'
    yield from (f"pause_seconds_sum {stage * 1.5}", f"pause_seconds_count {stage}")


def _openmetrics(stage):
    yield from ("# TYPE energy_joules counter", "# UNIT energy_joules joules", f"energy_joules_total {stage * 2.5}")
    yield from ("# TYPE heat gauge", f"heat {stage}")
    yield from ("# TYPE build info", f'build_info{{version="{stage // 3}"}} 1')
    yield from ("# TYPE mode stateset", f'mode{{mode="on"}} {stage % 2}', f'mode{{mode="off"}} {1 - stage % 2}')
    yield from ("# TYPE size histogram", *_histogram("size", 'by="om"', stage, ("1.0", "2.5", "+Inf")))
    yield "# EOF"


def _federated(stage):
    yield from ("# TYPE pushed gauge", f'pushed{{job="batch",instance="x",team="page"}} {stage}', "pushed 3")
    if stage < 3 or stage > 5:
        yield 'pushed{job="other",instance="y"} 2'
    yield 'pushed{job="only"} 4'


def _stamped(stage, time):
    yield from ("# TYPE stamped_total counter", f"stamped_total {stage % 5 * 11} {time}")
    yield from ("# TYPE stamped gauge", f'stamped{{stays="yes"}} {stage * 1.25} {time}')
    if stage < 3:
        yield f'stamped{{stays="no"}} {stage} {time}'
    yield "# TYPE stamped_seconds histogram"
    yield from (f"{line} {time}" for line in _histogram("stamped_seconds", 'a="b"', stage, ("0.1", "1", "+Inf")))


def text_of(path, stage, time):
    """`time` is when the stage began, in milliseconds."""
    if stage in {"/flaky": (3, 4), "/late": (0, 1), "/federated": (6,)}.get(path, ()):
        return None
    others = {"/openmetrics": _openmetrics(stage), "/federated": _federated(stage), "/stamped": _stamped(stage, time)}
    return "".join(f"{line}\n" for line in others.get(path, _server(stage)))


def jobs(address, scraper):
    def job(name, path, labels=None, **more):
        targets = [{"targets": [address], "labels": labels or {}}]
        asks = {"metrics_path": path, "params": {"by": [scraper], "job": [name]}}
        return {"job_name": name, "scrape_interval": "1s", "static_configs": targets, **asks, **more}

    renaming = [{"source_labels": ["model"], "target_label": "svc"}, {"regex": "model", "action": "labeldrop"}]
    return [
        job("steady", "/steady"),
        job("flaky", "/flaky", {"team": "ml"}),
        job("shop/late", "/late", metric_relabel_configs=renaming),
        job(OPENMETRICS_JOB, "/openmetrics"),
        job("honored", "/federated", {"team": "target"}, honor_labels=True),
        job("exported", "/federated", {"team": "target"}),
        job("stamped", "/stamped"),
    ]

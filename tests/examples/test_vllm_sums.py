"""examples/vllm-sums.yaml on the benchmark's vLLM pages. docs/guides/rules.md gives these figures."""

from pipeline.cli.test.series import latest_series
from pipeline.service.config import load
from pipeline.simulation import Simulation
from pipeline.simulation.pages import read_saved
from tests.benchmarks.pages import Vllm
from tests.support.process import ROOT

PODS, MODELS, REPORT_SERIES = 100, 5, 5
LABELS = {
    "__meta_kubernetes_namespace": "inference",
    "__meta_kubernetes_pod_label_app_kubernetes_io_name": "vllm",
    "__meta_kubernetes_pod_container_port_number": "8000",
}


def test_the_sums_are_right_and_far_fewer_than_the_scraped_series():
    pages = [Vllm(number) for number in range(PODS)]
    with Simulation(load([str(ROOT / "examples/vllm-sums.yaml")])) as simulation:
        targets = [simulation.target(simulation.job(), LABELS, f"10.0.0.{number}:8000") for number in range(PODS)]
        for scrape in range(5):
            for number, (target, page) in enumerate(zip(targets, pages, strict=True)):
                text = page.text(scrape).replace(b"meta-llama/Llama-3.1-8B-Instruct", b"model-%d" % (number % MODELS))
                target.answer = read_saved(text).page
                if not scrape:
                    target.keep_scraping()
            simulation.advance(scrape * 15 - simulation.clock.monotonic())
            simulation.run_due_rules()
        sent = latest_series(simulation.exported["prometheus_remote_write"])

    waiting = [one.value for one in sent if one.metric == "model:vllm_requests_waiting:sum"]
    assert (len(waiting), sum(waiting)) == (MODELS, sum(page.values(4)[1] for page in pages))
    scraped = PODS * (len(Vllm.lines) + REPORT_SERIES)
    assert f"from {scraped:,} series to {len(sent):,}" in (ROOT / "docs/guides/rules.md").read_text()

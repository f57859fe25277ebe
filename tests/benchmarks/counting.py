"""What counting rules costs: the same pages through read, relabel, filter, transform and encode, with it and without.

Rounds are short and alternate, so that noise falls on both alike. No socket is used, which makes the share larger.
"""

import asyncio
import statistics
import sys
import time

from pipeline.runtime.feature_gates import COUNT_RULES, DEFAULTS
from pipeline.service.config import load
from pipeline.service.service import Service
from receivers.prometheus.convert.converter import ScrapeConverter
from receivers.prometheus.convert.scrape_cache import ScrapeCache
from receivers.prometheus.target import make_target
from tests.support.otlp import encode_chunk
from tests.support.rig import location, scraping

MOST = 0.03
ROUNDS, PAGES = 200, 40
NAMES = ["DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_DEV_MEM_COPY_UTIL", *(f"DCGM_FI_DEV_FIELD_{n}" for n in range(23))]
STATEMENTS = [
    'set(datapoint.attributes["svc"], datapoint.attributes["exported_pod"])',
    'replace_pattern(datapoint.attributes["svc"], "(.*)-[^-]+-[^-]+", "$1")',
]
RELABEL = [{"source_labels": ["__name__"], "regex": "DCGM_FI_DEV_FIELD_2.", "action": "drop"}]
STAGES = {"receivers": ["prometheus"], "processors": ["filter", "transform"], "exporters": ["debug"]}
CONFIG = {
    "receivers": scraping(9400, metric_relabel_configs=RELABEL),
    "processors": {
        "filter": {"metrics": {"include": {"match_type": "strict", "metric_names": NAMES[:2]}}},
        "transform": {"metric_statements": STATEMENTS},
    },
    "exporters": {"debug": {}},
    "service": {"pipelines": {"metrics": STAGES}},
}


class Path:
    def __init__(self, *, counts):
        self.service = Service(load([location(CONFIG)]), embedded=True, gates=DEFAULTS | {COUNT_RULES: counts})
        parts = {key[1]: one.component for key, one in self.service.nodes.items()}
        job = parts["prometheus"]._managers["test"].job
        self._converter = ScrapeConverter(
            job, make_target(job, "node:9400", {"pod": "agent"}), ScrapeCache(), memoize=True
        )
        self._head, parts["debug"].consume = parts["filter"], self.consume

    async def consume(self, batch):
        for chunk in batch.chunks:
            encode_chunk(chunk)

    async def cost(self, pages):
        started = time.process_time()
        for body in pages:
            await self._head.consume(self._converter.convert(self._converter.read(body, "text/plain"), 1, 0.01).batch)
        return time.process_time() - started


def page(pod, value):
    labels = [f'gpu="{gpu}",Hostname="node",pod="chat-6c9f7d8b4-{gpu or pod}x{gpu}"' for gpu in range(8)]
    return "".join(
        f"# TYPE {name} gauge\n" + "".join(f"{name}{{{one}}} {value}\n" for one in labels) for name in NAMES
    ).encode()


async def overhead(pages_of):
    ratios = []
    for number in range(ROUNDS):
        if number % 20 == 0:  # Where its objects happen to lie in memory favours one of a pair.
            on, off = Path(counts=True), Path(counts=False)
        pages = pages_of(number)
        costs = {path: await path.cost(pages) for path in ((on, off) if number % 2 else (off, on))}
        ratios.append(costs[on] / costs[off] - 1)
    assert all(rule.matched for rule in on.service.rules.all())
    low, median, high = statistics.quantiles(ratios)
    return median, 1.57 * (high - low) / ROUNDS**0.5  # The 95% interval of a median.


async def main():
    loads = {
        "steady": lambda _: [page(0, 42), page(0, 43)] * (PAGES // 2),
        "a new pod every 10 scrapes": lambda number: [page(number, 42), page(number, 43)] * 5,
    }
    worst = 0
    for name, pages_of in loads.items():
        median, error = await overhead(pages_of)
        worst = max(worst, median)
        print(f"Counting, {name}: {median:+.1%} CPU (±{error:.1%}); the limit is {MOST:.0%}")
    return worst >= MOST


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))

"""An app on the SDK sends all three signals, redacted, to the live reference.

python -m tests.pipeline.library.bridge
"""

import asyncio
import json
import sys

from tests.pipeline.library.shop import CARD
from tests.support.peers import Sink, free_port, labels
from tests.support.process import REFERENCE, collector_process, spawned
from tests.support.rig import location, pipeline, receiving


async def check_what_arrives_at(command):
    """That collector passes on all that it receives."""
    port = free_port()
    async with Sink() as sink:
        config = pipeline(receiving(port), sink)
        [route] = config["service"]["pipelines"].values()
        config["service"] = {
            "pipelines": dict.fromkeys(("metrics", "logs", "traces"), route),
            "telemetry": {"metrics": {"level": "none"}},
        }
        async with (
            collector_process("--config", location(config), command=command),
            spawned(sys.executable, "-W", "error", "-m", "tests.pipeline.library.shop", f"127.0.0.1:{port}") as app,
        ):
            await asyncio.wait_for(app.child.wait(), 60)
    assert app.child.returncode == 0, app.output
    ids = json.loads(app.output)

    [orders], [line], [pay, checkout] = sink.points("orders"), sink.log_records, sink.spans
    assert not any(CARD.encode() in request.SerializeToString() for request in sink.requests)
    assert (orders.as_int, labels(orders)) == (2, {"country": "se"})
    assert line.body.string_value == "charged ***1111"
    assert (labels(pay), list(labels(pay.events[0]))) == ({"card": "***1111"}, ["cents"])
    for one in (pay, line, orders.exemplars[0]):
        assert (one.trace_id.hex(), one.span_id.hex()) == (ids["trace"], ids["pay"])
    assert (checkout.trace_id.hex(), checkout.span_id.hex()) == (ids["trace"], ids["checkout"])
    assert (pay.parent_span_id, checkout.parent_span_id) == (checkout.span_id, b"")
    assert labels(sink.resources[0].resource)["service.name"] == "shop"


if __name__ == "__main__":
    asyncio.run(check_what_arrives_at([REFERENCE]))
    print("the SDK, through an embedded pipeline, to the reference: redacted, with ids intact")

"""Records what Prometheus 3 answers to each of `cases.REQUESTS`. A POST is left out if its GET has the same answer."""

import asyncio
import json
from pathlib import Path

from tests.exporters.keda_scaler.prometheus_api import cases
from tests.exporters.keda_scaler.prometheus_api.rig import client
from tests.reference.harness import request_of
from tests.support.prometheus3 import prometheus3

RECORDING = Path(__file__).with_name("recording.json")


async def record():
    async with prometheus3({}, "--web.enable-otlp-receiver") as prometheus, client(prometheus.url) as api:
        for number in range(cases.ROUNDS):
            body = request_of(list(cases.entries(number))).SerializeToString()
            headers = {"Content-Type": "application/x-protobuf"}
            reply = await api.request("POST", "/api/v1/otlp/v1/metrics", data=body, headers=headers)
            assert reply.status == 200, reply.text
        answers = {request: await cases.send(api, request) for request in cases.REQUESTS}
    lines = [
        f"{json.dumps(request)}: {json.dumps(answer)}"
        for request, answer in answers.items()
        if not request.startswith("POST ") or answer != answers[request.replace("POST", "GET", 1)]
    ]
    RECORDING.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    asyncio.run(record())

"""Good and bad requests get the answers that Prometheus 3 gave. `make record-api` records them again."""

import json

from pipeline.runtime.clock import ManualClock
from tests.exporters.keda_scaler.prometheus_api import cases
from tests.exporters.keda_scaler.prometheus_api.record import RECORDING
from tests.exporters.keda_scaler.prometheus_api.rig import scaler_with_api


class ClockOfTheRecording(ManualClock):
    def time_ns(self):
        return (cases.START + round(self.monotonic())) * 10**9


def comparable(answer):
    """Numbers keep their text. An error's sentence is our own. Prometheus lists series in no fixed order."""
    if answer["type"] != "application/json":
        return answer
    body = json.loads(answer["body"], parse_float=str, parse_int=str)
    if "error" in body:
        body["error"] = bool(body["error"])
    elif isinstance(body["data"], list) and all(isinstance(one, dict) for one in body["data"]):
        body["data"].sort(key=str)
    return answer | {"body": body}


async def test_each_request_gets_prometheuss_answer():
    recorded = json.loads(RECORDING.read_text())
    async with scaler_with_api(clock=ClockOfTheRecording()) as (s, api):
        for number in range(cases.ROUNDS):
            await s.clock.advance(cases.INTERVAL if number else 0)
            await s.send_all(*cases.entries(number))
        ours = {request: comparable(await cases.send(api, request)) for request in cases.REQUESTS}

    theirs = {one: comparable(recorded.get(one) or recorded[one.replace("POST", "GET", 1)]) for one in ours}
    assert {one: (ours[one], theirs[one]) for one in ours if ours[one] != theirs[one]} == {}

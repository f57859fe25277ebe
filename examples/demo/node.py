"""A node of six GPUs. One serves text-embed, and llama's replicas share a demand that rises and falls."""

import math

from aiohttp import web

from examples.demo import dcgm

_GPUS = 6
_SECONDS_PER_WAVE = 36


class Node:
    def __init__(self) -> None:
        self.replicas = 1
        self._second = 0

    def next_second(self) -> None:
        self._second += 1

    @property
    def load(self) -> int:
        demand = 85 - 70 * math.cos(2 * math.pi * self._second / _SECONDS_PER_WAVE)
        return min(100, round(demand / self.replicas))

    async def serve(self, _: web.BaseRequest) -> web.Response:
        gpus = [("text-embed-58d6b7c9f-p4m2n", 90)]
        gpus += [(f"llama-6c9f7d8b4-k2x7{number}", self.load) for number in range(self.replicas)]
        gpus += [("", 0)] * (_GPUS - len(gpus))
        return web.Response(text=dcgm.page("gpu-node-1", [pod for pod, _ in gpus], lambda _, gpu: gpus[gpu][1]))

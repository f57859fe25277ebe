"""A client that asks a scaler as KEDA does. Its schema is written apart from the scaler's."""

import contextlib

import grpc
import yaml

from tests.support.peers import eventually
from tests.support.schema import message_classes

_CLASSES = message_classes(
    {
        "Entry": "1:key:string 2:value:string",
        "Ref": "1:name:string 2:namespace:string 3:metadata:*Entry",
        "Request": "1:ref:Ref 2:name:string",
        "Active": "1:result:bool",
        "Reading": "1:name:string 2:whole:int64 3:value:double",
        "Readings": "1:readings:*Reading",
    }
)
PATH = "/externalscaler.ExternalScaler/"

# The trigger of our first user's ScaledObject.
LLAMA = yaml.safe_load("""
scalerAddress: "keda-otel-scaler.keda.svc:4318"
metricQuery: "sum(DCGM_FI_DEV_MEM_COPY_UTIL{svc=llama})"
operationOverTime: "avg"
targetValue: "40"
""")


class Keda:
    def __init__(self, channel):
        self.channel, self.details = channel, ""

    async def _call(self, method, request, answer):
        body = await self.channel.unary_unary(PATH + method)(request.SerializeToString(), timeout=30)
        return _CLASSES[answer].FromString(body)

    async def spec(self, **metadata):
        [spec] = (await self._call("GetMetricSpec", _ref(metadata), "Readings")).readings
        return spec

    async def reading(self, **metadata):
        [reading] = (await self._call("GetMetrics", metrics_request(**metadata), "Readings")).readings
        return reading

    async def is_active(self, **metadata):
        return (await self._call("IsActive", _ref(metadata), "Active")).result

    def stream(self, **metadata):
        call = self.channel.unary_stream(PATH + "StreamIsActive", None, _CLASSES["Active"].FromString)
        return call(_ref(metadata).SerializeToString(), timeout=30)

    async def ask(self, query=None, operation=None, **metadata):
        """The value, or the name of the status code."""
        given = {"metricQuery": query, "operationOverTime": operation}
        try:
            return (await self.reading(**{key: text for key, text in given.items() if text}, **metadata)).value
        except grpc.aio.AioRpcError as error:
            self.details = error.details()
            return error.code().name

    async def comes_to(self, expected, *arguments, **metadata):
        """Asks until the answer is the expected one, and returns all the answers."""
        answers = []

        async def has_come():
            answers.append(await self.ask(*arguments, **metadata))
            return answers[-1] == expected

        try:
            await eventually(has_come)
        except AssertionError:
            raise AssertionError(f"the answer stayed {answers[-1]}, in place of {expected}. {self.details}") from None
        return answers


def metrics_request(**metadata):
    return _CLASSES["Request"](ref=_ref(metadata), name="inference-model")


def _ref(metadata):
    entries = [{"key": key, "value": value} for key, value in metadata.items()]
    return _CLASSES["Ref"](name="model", namespace="inference", metadata=entries)


@contextlib.asynccontextmanager
async def keda_client(port):
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}") as channel:
        yield Keda(channel)

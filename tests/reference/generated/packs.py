"""Many cases in one collector. Each has a pipeline of its own, whose exporter names it in a header."""

import asyncio
import contextlib
import json
import logging
import re
import tempfile
import traceback
from collections import defaultdict
from pathlib import Path

from aiohttp import web
from ruamel.yaml import YAML

from pipeline import ConfigError, StartError
from tests.reference.case import HERE
from tests.reference.harness import page_response, request_of
from tests.reference.normalise import normalise
from tests.support.peers import Sink, free_port, http_server, send_otlp
from tests.support.process import REFERENCE, RefusedError, collector_process
from tests.support.rig import running

INPUTS = YAML(typ="safe").load(HERE / "inputs.yaml")
_TICK = 0.02
_GIVE_UP_AFTER = 8  # Seconds without a page being asked for: a target that is rejected never asks.
_HANGS_AFTER = 4  # Seconds without an export.
_OURS_AT_ONCE = 8
_NAMED_CASE = re.compile(r"(?:prometheus|transform|filter)/case(\d+)\W+(.*(?:\n\n.*)?)")


class CrashError(Exception):
    """The collector died, hung or met an internal error, and does not say over which case."""

    def __init__(self, cause):
        super().__init__(cause)
        self.finished = {}  # The outcomes of the cases that were through by then.


class Pack:
    """The cases, by number, all have pages or else all have the same one request in `otlp`."""

    def __init__(self, specs):
        self.specs = specs
        self.port = free_port()  # The same for both collectors, as a rule may hash it.
        self._known = {}

    def config(self, numbers, endpoint):
        receivers, processors, exporters, pipelines = {}, {}, {}, {}
        for number in numbers:
            spec, name = self.specs[number], f"case{number}"
            if "pages" in spec:
                source = {f"prometheus/{name}": self._scraping(number)}
            else:
                source = {"otlp": {"protocols": {"grpc": {"endpoint": f"127.0.0.1:{self.port}"}}}}
            own = {f"{kind}/{name}": settings for kind, settings in spec.get("processors", {}).items()}
            if "statements" in spec:
                own[f"transform/{name}"] = {"error_mode": spec["error_mode"], "metric_statements": spec["statements"]}
            receivers |= source
            processors |= own
            exporters[f"otlp_grpc/{name}"] = {
                "endpoint": endpoint,
                "tls": {"insecure": True},
                "headers": {"case": str(number)},
                "compression": "none",
                "timeout": "60s",
                "sending_queue": {"enabled": False},
            }
            pipelines[f"metrics/{name}"] = {
                "receivers": list(source),
                "processors": list(own),
                "exporters": [f"otlp_grpc/{name}"],
            }
        service = {"telemetry": {"metrics": {"level": "none"}}, "pipelines": pipelines}
        return {"receivers": receivers, "processors": processors, "exporters": exporters, "service": service}

    def _scraping(self, number):
        spec = self.specs[number]
        target = {"targets": [f"127.0.0.1:{self.port}"], "labels": spec["labels"]}
        interval = "2s" if len(self.specs) > _OURS_AT_ONCE else "1s"  # It is the time-out too.
        job = {
            "job_name": "case",
            "scrape_interval": interval,
            "metrics_path": f"/{number}",
            "static_configs": [target],
        }
        prometheus = {"global": spec.get("global", {}), "scrape_configs": [job | spec["job"]]}
        return {"config": prometheus, "discovery_reload_on_startup": True, **spec.get("receiver", {})}

    async def outcomes(self, numbers, launch):
        """What each case exported, or why it was refused, or that it crashed the collector."""
        if not numbers:
            return {}
        try:
            return await self._run(numbers, launch)
        except (RefusedError, CrashError, OSError) as error:
            if "already in use" in str(error).lower() or "cannot listen" in str(error):
                self.port = free_port()  # One of the many connections took it between two starts.
                return await self.outcomes(numbers, launch)
            is_refusal = isinstance(error, RefusedError) and "panic" not in str(error)
            named = {int(number): {"refused": why[:900]} for number, why in _NAMED_CASE.findall(str(error))}
            if is_refusal and (named := {number: named[number] for number in numbers if number in named}):
                return named | await self.outcomes([number for number in numbers if number not in named], launch)
            if len(numbers) == 1:
                return {numbers[0]: {"refused" if is_refusal else "crashed": str(error).strip()[-600:]}}
            if finished := getattr(error, "finished", None):
                return finished | await self.outcomes([number for number in numbers if number not in finished], launch)
        half = len(numbers) // 2
        return await self.outcomes(numbers[:half], launch) | await self.outcomes(numbers[half:], launch)

    async def _run(self, numbers, launch):
        received = defaultdict(list)

        async def file_by_case(request, context):
            received[int(dict(context.invocation_metadata())["case"])].append(request)

        async with Sink(answer=file_by_case) as sink:
            collector = launch(self.config(numbers, sink.endpoint))
            if "pages" in self.specs[numbers[0]]:
                received = await self._scrape(numbers, collector, received)
            else:
                await self._push(numbers, collector, received)
        return {number: {"exported": self._normalised(received[number])} for number in numbers}

    def _normalised(self, requests):
        """It costs more than running a case does, and most exports are the very same bytes as another."""
        key = tuple(request.SerializeToString() for request in requests)
        if key not in self._known:
            self._known[key] = normalise(requests, {self.port: "PORT"})
        return self._known[key]

    async def _push(self, numbers, collector, received):
        (name,) = self.specs[numbers[0]]["otlp"]
        try:
            async with collector:
                sending, heard = asyncio.create_task(send_otlp(self.port, request_of(INPUTS[name]))), -1
                while not sending.done() and heard < len(received):
                    heard = len(received)
                    await asyncio.wait([sending], timeout=_HANGS_AFTER)
                if sending.cancel():
                    raise CrashError("it hangs")
        except CrashError as error:
            if "Traceback" not in str(error):  # After a fault of ours, even a case that exported may be the cause.
                error.finished = {number: {"exported": self._normalised(received[number])} for number in received}
            raise

    async def _scrape(self, numbers, collector, received):
        pages = {number: iter(self.specs[number]["pages"]) for number in numbers}
        finished, all_finished, idle_ticks = {}, asyncio.Event(), 0

        async def serve(request):
            nonlocal idle_ticks
            number = int(request.path[1:])
            if (entry := next(pages[number], None)) is not None:
                idle_ticks = 0
                return page_response(entry, self.specs[number]["format"])
            # The exporter has no queue, so by now each earlier scrape has reached the sink.
            finished.setdefault(number, list(received[number]))
            if len(finished) == len(numbers):
                all_finished.set()
            await all_finished.wait()  # An answer would only bring the next scrape sooner.
            return web.Response(status=503)

        async with http_server(serve, port=self.port), collector as has_ended:
            while idle_ticks * _TICK < _GIVE_UP_AFTER and not (all_finished.is_set() or has_ended()):
                idle_ticks += 1
                await asyncio.sleep(_TICK)
        return {number: finished.get(number, []) for number in numbers}


@contextlib.contextmanager
def _as_file(config):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "pack.yaml"
        path.write_text(json.dumps(config, ensure_ascii=False), encoding="utf-8")
        yield f"--config={path}"


@contextlib.asynccontextmanager
async def launch_reference(config):
    with _as_file(config) as argument:
        async with collector_process(argument, command=[REFERENCE]) as process:
            try:
                yield lambda: process.child.returncode is not None
            except CrashError:
                process.child.kill()
                raise
            if "otlp" not in config["receivers"] and process.child.returncode is None:
                process.child.kill()  # It would stop its receivers one by one, and has no more to tell.
                return
    if process.child.returncode:
        raise CrashError(process.output[max(0, process.output.find("panic")) :][:600])


class _Faults(logging.Handler):
    def __init__(self):
        super().__init__()
        self.seen = []

    def emit(self, record):
        if record.getMessage().startswith("Internal error"):
            self.seen.append(record.fields["traceback"])


@contextlib.asynccontextmanager
async def launch_ours(config):
    faults = _Faults()
    logging.getLogger().addHandler(faults)
    try:
        async with running(config):
            yield lambda: False
    except CrashError:
        raise
    except (ConfigError, StartError) as error:
        raise RefusedError(str(error)) from error
    except Exception as error:
        raise CrashError(traceback.format_exc()) from error
    finally:
        logging.getLogger().removeHandler(faults)
    if faults.seen:
        raise CrashError(faults.seen[0])


async def run_ours(pack):
    """We start cheaply but name only the first mistake in a config, so a few cases at a time is quickest."""
    numbers, found = list(pack.specs), {}
    for start in range(0, len(numbers), _OURS_AT_ONCE):
        found |= await pack.outcomes(numbers[start : start + _OURS_AT_ONCE], launch_ours)
    return found


async def run_reference(pack, doubtful):
    """One refused start names every bad statement, but only the first bad job: so the doubtful go apart."""
    others = [number for number in pack.specs if number not in doubtful]
    return await pack.outcomes(doubtful, launch_reference) | await pack.outcomes(others, launch_reference)

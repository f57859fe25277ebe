"""Run the collector until SIGTERM or SIGINT. Only this command changes process-wide settings."""

import asyncio
import gc
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress

from pipeline.cli import heap
from pipeline.cli.options import add_config_arguments, prepare, read_config
from pipeline.errors import ConfigError, StartError
from pipeline.net.grpc import cipher_suites
from pipeline.net.tls import Tls
from pipeline.runtime.clock import Clock
from pipeline.runtime.tasks import fastest_loop
from pipeline.service.config import CollectorConfig
from pipeline.service.service import Service

# How long a thread waits for a busy one, after each of its system calls. The default is 5 ms.
_SWITCH_INTERVAL = 0.0002
_SIGHUP = getattr(signal, "SIGHUP", None)

add_arguments = add_config_arguments


def main(options: Namespace) -> None:
    # Otherwise gRPC writes its own log lines between ours, in another format.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # While the config is being read there is nothing to drain, so exit at once.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if _SIGHUP:
        signal.signal(_SIGHUP, signal.SIG_IGN)
    _allow_more_descriptors()
    heap.tune()
    config, service = prepare(options)
    _restrict_cipher_suites(config)
    del config  # Free it: this function runs for the life of the process.
    sys.setswitchinterval(_SWITCH_INTERVAL)
    gc.collect()  # Frozen garbage would stay for good.
    gc.freeze()
    with asyncio.Runner(loop_factory=fastest_loop()) as runner:
        runner.run(_serve(service, options))
    # A repeated signal must not change the exit status.
    for number in filter(None, (signal.SIGINT, signal.SIGTERM, _SIGHUP)):
        signal.signal(number, signal.SIG_IGN)


async def _serve(service: Service, options: Namespace) -> None:
    loop, stop, reload = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    if _SIGHUP:
        signal.signal(_SIGHUP, lambda *_: loop.call_soon_threadsafe(reload.set))
    starting, stopped = asyncio.create_task(service.start()), asyncio.create_task(stop.wait())
    stopped.add_done_callback(lambda _: starting.cancel())  # Start-up may block on a peer. Cancelling rolls it back.
    try:
        await starting
    except asyncio.CancelledError:
        return
    collecting = asyncio.create_task(heap.keep_collecting(Clock()))
    reloading = asyncio.create_task(_keep_reloading(service, options, reload, stop))
    reloading.add_done_callback(lambda _: stop.set())
    await stop.wait()
    collecting.cancel()
    if not reloading.done():
        service.log.info("Received a signal to stop. Sending what is still on its way.")
    await service.shutdown()
    if reloading.done():
        reloading.result()
    reloading.cancel()


async def _keep_reloading(service: Service, options: Namespace, reload: asyncio.Event, stop: asyncio.Event) -> None:
    """Raises RollbackError."""
    while await reload.wait():
        reload.clear()
        try:
            config = await asyncio.to_thread(read_config, options)
            if stop.is_set():
                return
            gc.unfreeze()  # Otherwise the first config's components, which were frozen, are never freed.
            await service.reload(config)
        except (ConfigError, StartError) as error:
            service.note_refused_reload(error)
        else:
            service.log.unsampled().info("The new config is running.")
        gc.collect()  # Components form reference cycles, and the next full collection may be half an hour away.


def _restrict_cipher_suites(config: CollectorConfig) -> None:
    """Set the cipher suites before gRPC starts. Warn of each component that gets fewer than its settings allow."""
    blocks = dict(_grpc_tls_by_component(config))
    common = cipher_suites.restrict(blocks.values())
    for place, tls in blocks.items():
        if common is not None and not set(cipher_suites.suites_for(tls)) <= set(common):
            allowed = f"TLS 1.3, and TLS 1.2 with {', '.join(common)}" if common else "TLS 1.3"
            config.warnings.append(
                f"{place}: grpcio has one list of cipher suites for the whole process, so this too has only {allowed}"
            )


def _grpc_tls_by_component(config: CollectorConfig) -> Iterator[tuple[str, Tls]]:
    pipelines = config.service.pipelines.values()
    for section in ("receivers", "exporters"):
        for name, definition in config.definitions[section].items():
            is_used = any(name in getattr(pipeline, section) for pipeline in pipelines)
            # The settings of a component that uses gRPC have this method.
            if is_used and hasattr(definition.settings, "grpc_tls") and (tls := definition.settings.grpc_tls()):
                yield f"{section}::{name}", tls.tls()


def _allow_more_descriptors() -> None:
    """Raise the soft limit on open files, as Go does. Each target and sender needs one, and it is often 1,024."""
    if sys.platform != "win32":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

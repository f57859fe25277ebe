"""Programs that exit with a collector running, or fork with one."""

import json
import subprocess
import sys
import textwrap

import pytest

from pipeline import Collector
from tests.pipeline.library.support import routed, values
from tests.support.peers import free_port
from tests.support.process import ROOT

PREAMBLE = """
import asyncio, atexit, json, multiprocessing, os, signal, sys, threading, warnings
from pipeline import BatchView, Collector, StartError
from tests.pipeline.library.support import gauge, looped, routed
from tests.support.peers import free_port
warnings.filterwarnings("ignore", "This process .* is multi-threaded")  # Python's, since 3.12.
"""
POINTS = 3000  # So many that the worker thread encodes them.
FILL = f"""
collector, batch = Collector.from_dict(json.loads(sys.argv[1])), BatchView()
for number in range({POINTS}):
    batch.add(f"load_{{number}}", number)
"""
ENDINGS = {
    "never left": "collector.__enter__().send(batch)",
    "left in a handler": "atexit.register(collector.__enter__().__exit__); collector.send(batch)",
    "fed by an older handler": "atexit.register(collector.send, batch); collector.__enter__()",
    "on a thread that outlives the main one": """
        def serve():
            with collector:
                entered.set()
                threading.main_thread().join()
                collector.send(batch)
        entered = threading.Event()
        threading.Thread(target=serve).start()
        entered.wait()
    """,
    "on a loop that stands still": """
        loop = asyncio.new_event_loop()
        loop.run_until_complete(collector.__aenter__())
        loop.run_until_complete(collector.asend(batch))
    """,
    "on a loop of another thread": """
        threading.Thread(target=(loop := asyncio.new_event_loop()).run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(collector.__aenter__(), loop).result()
        collector.send(batch)
    """,
    "in a Python that starts no thread at exit": """
        def refuse(_):
            raise RuntimeError("can't create new thread at interpreter shutdown")
        collector.__enter__().send(batch)
        atexit.register(setattr, threading.Thread, "start", refuse)
    """,
}


def program(*parts, argument=""):
    text = "\n".join(map(textwrap.dedent, (PREAMBLE, *parts)))
    done = subprocess.run([sys.executable, "-c", text, argument], cwd=ROOT, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_a_collector_holds_at_exit_is_delivered(ending):
    ports = {protocol: free_port() for protocol in ("grpc", "http")}
    peers = [
        Collector.from_dict(routed({"otlp": {"protocols": {protocol: {"endpoint": f"127.0.0.1:{port}"}}}}))
        for protocol, port in ports.items()
    ]
    exporters = {
        "otlp_grpc": {"endpoint": f"127.0.0.1:{ports['grpc']}", "tls": {"insecure": True}},
        "otlp_http": {"endpoint": f"http://localhost:{ports['http']}"},
    }
    processors = {"batch": {"timeout": "1h"}, "python": {"function": "tests.pipeline.library.support:unchanged"}}
    config = routed(exporters=exporters, processors=processors)

    with peers[0], peers[1]:
        done = program(FILL, ENDINGS[ending], argument=json.dumps(config))

    assert [values(peer.batches()) for peer in peers] == [list(range(POINTS))] * 2
    assert done.stderr == ""


def test_what_is_held_at_exit_reaches_a_queue_on_disk(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    exporter = {"endpoint": f"http://{address}", "sending_queue": {"storage": "file_storage"}}
    config = routed(exporters={"otlp_http": exporter}, processors={"batch": {"timeout": "1h"}})
    config["extensions"] = {"file_storage": {"directory": str(tmp_path)}}
    config["service"]["extensions"] = ["file_storage"]

    program(FILL, ENDINGS["never left"], argument=json.dumps(config))

    peer = Collector.from_dict(routed({"otlp": {"protocols": {"http": {"endpoint": address}}}}))
    with peer, Collector.from_dict(config):
        assert values([next(peer.batches(timeout=30))]) == list(range(POINTS))


WORKERS = {
    "a process": "worker = forking.Process(target=fill); worker.start(); worker.join()",
    "a pool": """
        from concurrent.futures import ProcessPoolExecutor
        with ProcessPoolExecutor(1, forking, initializer=collector.__enter__) as pool:
            pool.submit(send).result()
    """,
    "a thread that outlives the worker's main one": """
        def serve():
            collector.__enter__()
            threading.Thread(target=lambda: (threading.main_thread().join(), send())).start()
        worker = forking.Process(target=serve); worker.start(); worker.join()
    """,
}


@pytest.mark.parametrize("worker", WORKERS)
def test_what_a_collector_holds_when_a_multiprocessing_worker_ends_is_delivered(worker):
    address = f"127.0.0.1:{free_port()}"
    config = routed(exporters={"otlp_http": {"endpoint": f"http://{address}"}}, processors={"batch": {"timeout": "1h"}})
    functions = """
        forking = multiprocessing.get_context("fork")
        def send(): collector.send(batch)
        def fill(): collector.__enter__().send(batch)
    """

    with Collector.from_dict(routed({"otlp": {"protocols": {"http": {"endpoint": address}}}})) as peer:
        done = program(FILL, functions, WORKERS[worker], argument=json.dumps(config))

    assert (values(peer.batches()), done.stderr) == (list(range(POINTS)), "")


def test_a_callback_gets_what_is_held_at_exit():
    done = program("""
        collector = Collector.from_dict(looped({"batch": {"timeout": "1h"}}))
        collector.on_batch(lambda batch: print(*(point.value for point in batch.points())))
        collector.__enter__().send(gauge(7))
    """)

    assert (done.stdout, done.stderr) == ("7\n", "")


def test_a_collector_whose_loop_is_closed_at_exit_logs_the_loss():
    done = program("asyncio.run(Collector.from_dict(looped()).__aenter__())")

    assert "The collector did not finish, so data may be lost" in done.stderr


OVER_GRPC = """
def pair():
    peer = {"endpoint": f"127.0.0.1:{free_port()}"}
    exporter = peer | {"tls": {"insecure": True}, "sending_queue": {"enabled": False}}
    back = routed({"otlp": {"protocols": {"grpc": peer}}}, {"app": {"queue_size": 10**6}})
    return Collector.from_dict(back), Collector.from_dict(routed(exporters={"otlp_grpc": exporter}))

def round_trip():
    back, front = pair()
    with back, front:
        front.send(gauge(1))
    print("delivered", len(list(back.batches())))

def in_child(work):
    sys.stdout.flush()
    if not (child := os.fork()):
        signal.alarm(30)
        try:
            work()
        except StartError as error:
            print("refused" if "forked after gRPC had started" in str(error) else error)
        sys.exit()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
"""
CHILDREN = {
    "a gRPC receiver": ("pair()[0].__enter__()", "refused"),
    "a gRPC exporter": ("pair()[1].__enter__()", "refused"),
    "a channel of its own": ("__import__('grpc').insecure_channel(f'127.0.0.1:{free_port()}')", "refused"),
    "no gRPC": ("print(Collector.from_dict(looped()).__enter__().send(gauge(1)))", "None"),
}


@pytest.mark.parametrize("child", CHILDREN)
def test_a_child_of_a_running_collector_works_or_is_told_why_not_and_the_parent_goes_on(child):
    work, said = CHILDREN[child]
    done = program(
        OVER_GRPC,
        f"""
        back, front = pair()
        with back, front:
            front.send(gauge(1))
            print(in_child(lambda: {work}))
            front.send(gauge(2))
        print(len(list(back.batches())))
        """,
    )

    assert (done.stdout.split(), done.stderr) == ([said, "0", "2"], "")


@pytest.mark.parametrize(
    ("before", "said"),
    [
        ("pair()", "delivered 1"),
        ("round_trip()", "refused"),
        (
            "import grpc\nasync def own(): return grpc.aio.server()\n"
            "kept = asyncio.new_event_loop().run_until_complete(own())",
            "refused",
        ),
    ],
    ids=["only built", "stopped", "the program's own grpc.aio"],
)
def test_a_child_may_use_grpc_only_if_its_parent_has_not(before, said):
    done = program(OVER_GRPC, before, "print(in_child(round_trip))")

    assert done.stdout.splitlines()[-2:] == [said, "0"]


def test_children_that_are_forked_while_calls_are_under_way_all_run():
    done = program(
        OVER_GRPC,
        """
        def keep_sending():
            while not forked.is_set():
                front.send(gauge(1))
                sent.append(1)

        (back, front), forked, sent, statuses = pair(), threading.Event(), [], set()
        with back, front:
            (sender := threading.Thread(target=keep_sending)).start()
            for _ in range(100):
                front.send(gauge(1))
                (child := multiprocessing.get_context("fork").Process(target=int)).start()
                child.join()
                statuses.add(child.exitcode)
            forked.set()
            sender.join()
        print(statuses, len(list(back.batches())) - len(sent))
        """,
    )

    assert done.stdout == "{0} 100\n"

import json
import signal
import socket
import subprocess

import pytest
import yaml

import pipeline
from pipeline.cli.main import main
from tests.support.configs import VALID
from tests.support.peers import Sink, eventually, free_port, http_server, page
from tests.support.process import OURS, collector_process
from tests.support.rig import location, scraping
from tests.support.rig import pipeline as config_of

NO_PAGE = "--set=service.telemetry.metrics.level=none"


@pytest.fixture
def printed(capsys):
    def run(*arguments):
        assert main(["print-config", *map(str, arguments)]) == 0
        return yaml.safe_load(capsys.readouterr().out)

    return run


def run_process(*arguments, **options):
    return subprocess.run([*OURS, *arguments], capture_output=True, text=True, timeout=60, **options)


def test_sources_merge_in_order_and_set_comes_last(printed, tmp_path, monkeypatch):
    (tmp_path / "c.yaml").write_text(VALID)
    monkeypatch.setenv("MORE", "processors: {batch: {timeout: 2s, send_batch_size: 5, send_batch_max_size: 6}}")

    config = printed(
        *("--set", "processors.batch.timeout = 90s"),
        *("--config", f"file:{tmp_path}/c.yaml"),
        *("--config", "env:MORE"),
        *("--config", "yaml:processors::batch::send_batch_max_size: 7"),
    )

    defaults = {"metadata_keys": [], "metadata_cardinality_limit": 1000}
    given = {"timeout": "1m30s", "send_batch_size": 5, "send_batch_max_size": 7}
    assert config["processors"]["batch"] == defaults | given


@pytest.mark.parametrize(
    "saved",
    [VALID.encode("utf-8-sig"), VALID.replace("\n", "\r\n").encode(), VALID.encode("utf-16"), VALID.rstrip().encode()],
    ids=["bom", "crlf", "utf-16", "no final newline"],
)
def test_a_file_reads_the_same_however_it_was_saved(printed, tmp_path, saved):
    (tmp_path / "c.yaml").write_bytes(saved)

    assert printed("--config", tmp_path / "c.yaml") == printed("--config", f"yaml:{VALID}")


def test_a_manifest_whose_jobs_all_come_from_its_allocator_is_valid(printed, tmp_path):
    config = {
        "receivers": {"prometheus": {"config": {"scrape_configs": []}}},
        "exporters": {"nop": None},
        "service": {"pipelines": {"metrics": {"receivers": ["prometheus"], "exporters": ["nop"]}}},
    }
    head = {"apiVersion": "opentelemetry.io/v1beta1", "kind": "OpenTelemetryCollector", "metadata": {"name": "gpu"}}
    spec = {"targetAllocator": {"enabled": True}, "config": config}
    (path := tmp_path / "manifest.yaml").write_text(yaml.safe_dump(head | {"spec": spec}))

    allocator = printed(f"--config={path}")["receivers"]["prometheus"]["target_allocator"]
    assert (allocator["endpoint"], allocator["collector_id"]) == ("http://gpu-targetallocator:80", "gpu-collector-0")


def test_print_config_hides_every_secret_unless_told_otherwise(printed):
    jobs = [
        {"job_name": "a", "basic_auth": {"password": "secret-1"}, "proxy_url": "http://me:secret-2@proxy:1"},
        {
            "job_name": "b",
            "authorization": {"credentials": "secret-3"},
            "http_headers": {"K": {"secrets": ["secret-4"]}},
        },
        {
            "job_name": "c",
            "bearer_token": "secret-5",
            "static_configs": [{"targets": ["secret-0@a:1"]}],
            "tls_config": {"cert": "c", "key": "secret-6"},
        },
        {"job_name": "d", "oauth2": {"client_id": "i", "client_secret": "secret-7", "token_url": "http://t"}},
    ]
    exporter = {"endpoint": "a:1", "headers": {"key": "secret-8"}, "tls": {"cert_pem": "c", "key_pem": "secret-9"}}
    more = location({"receivers::prometheus::config::scrape_configs": jobs, "exporters::otlp": exporter})
    arguments = ("--config", f"yaml:{VALID}", "--config", more)

    assert "secret-" not in json.dumps(printed(*arguments))
    assert json.dumps(printed(*arguments, "--mode=unredacted", "--format=json")).count("secret-") == 10


def test_a_printed_config_reads_back_the_same(printed):
    first = printed("--config", f"yaml:{VALID}", "--set=exporters.otlp.endpoint=a:1", "--mode=unredacted")

    assert first["exporters"]["otlp"]["retry_on_failure"]["max_elapsed_time"] == "5m0s"
    assert printed("--config", location(first), "--mode=unredacted") == first


def test_print_config_writes_utf_8_in_any_locale():
    config = "--config=yaml:" + VALID.replace("dcgm", r'"Zo\u00eb"')

    result = run_process("print-config", config, env={"PYTHONIOENCODING": "ascii"}, encoding="utf-8")

    assert "job_name: Zoë" in result.stdout


def test_components_lists_the_available_ones(capsys):
    assert main(["components"]) == 0

    listing = yaml.safe_load(capsys.readouterr().out)
    assert {"name": "otlp_grpc", "alias": "otlp"} in listing["exporters"]
    assert {"name": "prometheus"} in listing["receivers"]


def test_version():
    assert run_process("--version").stdout == f"otel-pipeline version {pipeline.__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no config was given"),
        (["--config", "no-such.yaml"], "cannot read no-such.yaml: No such file or directory"),
        (["--config", "s3://bucket/c.yaml"], 'the scheme "s3:" is not supported'),
        (["--set", "nothing"], "expected key=value"),
        (["--confgi", "c.yaml"], "unrecognized arguments: --confgi"),
        (["c.yaml"], "a config goes after --config"),
        (
            ["--config", f"yaml:{VALID}", "--set=service.telemetry.logs.output_paths=[/no/such/log]"],
            "cannot write to /no/such/log",
        ),
    ],
)
def test_a_bad_command_line_exits_with_1_and_no_traceback(arguments, message):
    result = run_process(*arguments)

    assert result.returncode == 1
    assert result.stderr.startswith("Error: ")
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_a_port_that_another_program_has_stops_start_up():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = run_process(
            f"--config=yaml:{VALID}", f"--set=service.telemetry.metrics={{level: basic, address: '127.0.0.1:{port}'}}"
        )

    assert result.returncode == 1
    assert f"service::telemetry::metrics: cannot listen on 127.0.0.1:{port}: Address already in use" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_users_module_that_hides_ours_is_named(tmp_path):
    (tmp_path / "processors.py").write_text("")

    result = run_process("validate", f"--config=yaml:{VALID}", cwd=tmp_path)

    assert result.returncode == 1
    assert f'{tmp_path}/processors.py hides the package "processors"' in result.stderr


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
async def test_a_signal_drains_the_pipeline_and_exits_with_0(how):
    scrapes = []

    async def serve(request):
        scrapes.append(request)
        return page(f"n {len(scrapes)}\n")

    async with Sink() as sink, http_server(serve) as port:
        config = config_of(scraping(port, scrape_interval="1s"), sink, {"batch": {"timeout": "1h"}})
        async with collector_process("--config", location(config), NO_PAGE) as process:
            await eventually(lambda: len(scrapes) >= 3)
            assert not sink.requests
            assert await process.stop(how) == 0

    assert sink.values("n")[:2] == [1, 2]
    assert process.output.endswith("Shutdown complete.\n")


async def test_logs_can_be_json():
    config = config_of(scraping(free_port(), scrape_interval="100ms"), Sink(port=free_port()))
    logs = "--set=service.telemetry.logs={encoding: json, initial_fields: {cluster: a}}"

    async with collector_process("--config", location(config), NO_PAGE, logs) as process:
        await eventually(lambda: "Failed to scrape" in process.output)

    lines = [json.loads(line) for line in process.output.splitlines()]
    failure = next(line for line in lines if line["level"] == "warn")
    assert (failure["msg"], failure["job"], failure["cluster"]) == ("Failed to scrape Prometheus endpoint", "test", "a")


async def test_scraping_goes_on_while_nobody_reads_stderr():
    async def serve(_):
        return page("".join(f'n{{row="{row}"}} 1\n' for row in range(500)))

    async with Sink() as sink, http_server(serve) as port:
        config = config_of(scraping(port, scrape_interval="200ms"), sink)
        config["exporters"]["debug"] = {"verbosity": "detailed"}
        config["service"]["pipelines"]["metrics"]["exporters"].insert(0, "debug")
        with subprocess.Popen([*OURS, "--config", location(config), NO_PAGE], stderr=subprocess.PIPE) as child:  # noqa: ASYNC220
            try:
                # Each scrape alone writes more than a pipe holds.
                await eventually(lambda: sink.values("up").count(1) >= 5, "five scrapes")
            finally:
                child.kill()

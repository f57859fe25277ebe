"""Builds the Dockerfile with buildah, and runs the example manifests from the result as a strict cluster would.

    python -m tests.image [--base FOLDER] [-- ARGUMENTS FOR BUILDAH]

It needs root, buildah, bwrap and setpriv, and no Docker engine.
"""

import argparse
import asyncio
import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil

from tests.examples.kubernetes.layouts import central_scaler, run_sidecars, run_with_allocator, serving
from tests.support.peers import Sink, eventually, labels
from tests.support.pods import OPERATED, manifest, operated_pod, plain_pod, started, the
from tests.support.process import ROOT, collector_process

USER = 1_000_770_000  # As OpenShift hands them out.


def build(folder, base, arguments):
    """The image's config. Its files go to folder/root."""

    def buildah(*command, stdout=subprocess.PIPE):
        storage = ["--storage-driver=vfs", f"--root={folder}/storage", f"--runroot={folder}/run"]
        return subprocess.run(["buildah", *storage, *command], stdout=stdout, text=True, check=True).stdout

    if base:
        container = buildah("from", "scratch").strip()
        buildah("add", container, base, "/")
        buildah("commit", "--rm", container, "localhost/base")
        arguments = ["--build-arg=BASE=localhost/base", *arguments]
    # --timestamp resets the files' times, as reproducible builds do.
    buildah("bud", "--isolation=chroot", "--timestamp=0", "--tag=checked", *arguments, ROOT, stdout=None)
    mounted = buildah("mount", buildah("from", "--pull-never", "checked").strip()).strip()
    subprocess.run(["cp", "--archive", "--link", mounted, folder / "root"], check=True)
    (folder / "root/conf").mkdir()
    return json.loads(buildah("inspect", "--type=image", "checked"))["OCIv1"]["config"]


class Image:
    def __init__(self, folder, config):
        self.folder, self.root, self.config = folder, folder / "root", config

    def command(self, *program, env=(), mounts=()):
        env = dict(each.split("=", 1) for each in self.config.get("Env", [])) | dict(env)
        return [
            *("setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups", "--no-new-privs"),
            *("bwrap", "--ro-bind", str(self.root), "/", "--dev", "/dev", "--remount-ro", "/dev", "--proc", "/proc"),
            *("--unshare-pid", "--as-pid-1", "--die-with-parent", "--chdir", "/", "--clearenv", *mounts),
            *(word for name, value in env.items() for word in ("--setenv", name, value)),
            *program,
        ]

    @contextlib.asynccontextmanager
    async def launch(self, pod, arguments, env, files):
        conf = self.folder / pod.address
        conf.mkdir()
        for path, text in files.items():
            (conf / Path(path).relative_to("/conf")).write_text(text)
        command = self.command(*self.config["Entrypoint"], env=env, mounts=["--ro-bind", conf, "/conf"])
        async with collector_process(*arguments, command=command) as process:
            [collector] = psutil.Process(process.child.pid).children()
            assert re.search(r"^NSpid:.*\t1$", Path(f"/proc/{collector.pid}/status").read_text(), re.MULTILINE)
            assert set(collector.uids()) == {USER}
            assert "HOME" not in collector.environ()
            try:
                yield process
            finally:
                collector.send_signal(signal.SIGTERM)  # bwrap passes on no signal, but it does the exit status.
                await asyncio.wait_for(process.child.wait(), 30)


async def check_its_user(image):
    assert int(image.config["User"].partition(":")[0]) > 0
    assert f":{USER}:" not in (image.root / "etc/passwd").read_text()
    writing = subprocess.run(image.command("/bin/touch", "/tmp/file"), capture_output=True, text=True)  # noqa: ASYNC221
    assert "Read-only file system" in writing.stderr, writing.stderr


async def check_its_default_config_and_that_nothing_is_compiled_at_start(image):
    for arguments in (["validate", *image.config["Cmd"]], ["components"]):
        command = image.command(*image.config["Entrypoint"], *arguments, env={"PYTHONVERBOSE": "1"})
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr  # noqa: ASYNC221
        loaded = re.findall(r"^# code object from '?(.*?)'?$", log, re.MULTILINE)
        compiled = [path for path in loaded if not path.endswith(".pyc")]
        assert loaded
        assert not compiled, compiled


async def check_the_layouts(image):
    for name, pod_of in (("sidecar.yaml", plain_pod), ("operator-sidecar.yaml", operated_pod)):
        async with central_scaler(image.launch) as routes:
            await run_sidecars(manifest(name), pod_of, image.launch, routes)
    async with central_scaler(image.launch) as routes:
        await run_with_allocator(manifest("operator-statefulset.yaml"), image.launch, routes)


async def check_dollars_in_a_sidecar_and_the_flush_on_sigterm(image):
    objects = manifest("operator-sidecar.yaml")
    config = the(OPERATED, objects)["spec"]["config"]
    [job] = config["receivers"]["prometheus"]["config"]["scrape_configs"]
    job["metric_relabel_configs"] = [{"action": "labelmap", "regex": "label_(.+)", "replacement": "$$1"}]
    config["processors"]["batch"] = {"timeout": "1h"}
    config["exporters"]["debug"] = {}
    config["service"]["pipelines"]["metrics"]["processors"].append("batch")
    config["service"]["pipelines"]["metrics/seen"] = {"receivers": ["prometheus"], "exporters": ["debug"]}
    pod = operated_pod(objects)
    async with Sink() as sink, serving('vllm:num_requests_waiting{label_zone="b"} 3\n', host=pod.localhost, port=8000):
        async with started(pod, image.launch, {"keda-otel-scaler.keda.svc:4317": sink.endpoint}) as process:
            await eventually(lambda: process.output.count("data points") > 1)
            assert not sink.requests
        assert labels(sink.points("vllm:num_requests_waiting")[0])["zone"] == "b"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--base", help="a root file system with `python`, in place of the Dockerfile's base image")
    parser.add_argument("arguments", nargs="*")
    options = parser.parse_args()
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        image = Image(folder, build(folder, options.base, options.arguments))
        for check in (
            check_its_user,
            check_its_default_config_and_that_nothing_is_compiled_at_start,
            check_the_layouts,
            check_dollars_in_a_sidecar_and_the_flush_on_sigterm,
        ):
            asyncio.run(check(image))
            print("passed:", check.__name__.removeprefix("check_").replace("_", " "), flush=True)


main()

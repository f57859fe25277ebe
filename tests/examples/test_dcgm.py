"""examples/dcgm.yaml, on pages in the forms that dcgm-exporter writes."""

import pytest

from tests.support.keda import keda_client
from tests.support.peers import free_port, http_server, page
from tests.support.process import ROOT
from tests.support.rig import running

LLAMA = 'container="server",namespace="inference",pod="llama-6c9f7d8b4-%s"'
CARD = 'gpu="%d",UUID="GPU-%d",device="nvidia%d",modelName="NVIDIA A100-SXM4-40GB",hostname="node-1"'


def card(number):
    return CARD % (number, number, number)


# Empty labels on idle GPUs, a space after some commas, and blank readings in place of missing rows.
VERSION_2 = f"""# TYPE DCGM_FI_DEV_GPU_UTIL gauge
DCGM_FI_DEV_GPU_UTIL{{gpu="0", UUID="GPU-0",{LLAMA % "aaaaa"}}} 30
DCGM_FI_DEV_GPU_UTIL{{gpu="1", UUID="GPU-1",container="",namespace="",pod=""}} 7
DCGM_FI_DEV_GPU_UTIL{{gpu="2", UUID="GPU-2",{LLAMA % "bbbbb"}}} 9223372036854775794
"""
OLD_NAMESPACE = """# TYPE DCGM_FI_DEV_GPU_UTIL gauge
DCGM_FI_DEV_GPU_UTIL{gpu="0",uuid="GPU-0",pod_name="llama-6c9f7d8b4-aaaaa",pod_namespace="inference"} 35
"""
WHOLE_AND_MIG = f"""# TYPE DCGM_FI_DEV_GPU_UTIL gauge
DCGM_FI_DEV_GPU_UTIL{{{card(0)},{LLAMA % "aaaaa"}}} 40
DCGM_FI_DEV_GPU_UTIL{{{card(2)},{LLAMA.replace("inference", "staging") % "ddddd"}}} 99
# TYPE DCGM_FI_PROF_GR_ENGINE_ACTIVE gauge
DCGM_FI_PROF_GR_ENGINE_ACTIVE{{{card(0)},{LLAMA % "aaaaa"}}} 0.390000
DCGM_FI_PROF_GR_ENGINE_ACTIVE{{{card(1)},GPU_I_PROFILE="1g.5gb",GPU_I_ID="7",{LLAMA % "bbbbb"}}} 0.500000
DCGM_FI_PROF_GR_ENGINE_ACTIVE{{{card(1)},GPU_I_PROFILE="1g.5gb",GPU_I_ID="8",{LLAMA % "ccccc"}}} 0.250000
DCGM_FI_PROF_GR_ENGINE_ACTIVE{{{card(1)},GPU_I_PROFILE="1g.5gb",GPU_I_ID="9"}} 0.125000
"""
SHARED = f"""# TYPE DCGM_FI_DEV_GPU_UTIL gauge
DCGM_FI_DEV_GPU_UTIL{{{card(0)}}} 90
DCGM_FI_DEV_GPU_UTIL{{{card(0)},{LLAMA % "aaaaa"},vgpu="0"}} 20
DCGM_FI_DEV_GPU_UTIL{{{card(0)},{LLAMA % "bbbbb"},vgpu="1"}} 25
DCGM_FI_DEV_GPU_UTIL{{{card(0)},{LLAMA.replace("llama", "qwen") % "ccccc"},vgpu="2"}} 45
"""
PAGES = {"2.0": (VERSION_2, 30), "old": (OLD_NAMESPACE, 35), "MIG": (WHOLE_AND_MIG, 115), "shared": (SHARED, 45)}


@pytest.mark.parametrize(("text", "load"), PAGES.values(), ids=PAGES)
async def test_each_gpu_of_a_service_counts_once(text, load):
    async def serve(_):
        return page(text, "text/plain")

    port = free_port()
    async with http_server(serve) as exporter:
        env = {"DCGM_EXPORTER": f"127.0.0.1:{exporter}", "SCALER_ENDPOINT": f"127.0.0.1:{port}"}
        async with running(ROOT / "examples/dcgm.yaml", env=env), keda_client(port) as keda:
            answers = await keda.comes_to(load, "sum(dcgm_gpu_load{namespace=inference,svc=llama})")
    assert set(answers) <= {"UNAVAILABLE", load}

import pytest
from aiohttp import web

from tests.support.certificates import Authority, Mount
from tests.support.peers import eventually, http_server
from tests.support.rig import logged

FAILED = "Failed to discover targets by HTTP"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ({"status": 503}, "HTTP status 503"),
        ({"text": "[]"}, 'Content-Type is "text/plain; charset=utf-8", not application/json'),
        ({"text": "[{", "content_type": "application/json"}, "not JSON"),
        ({"text": '[{"targets": "a:1"}]', "content_type": "application/json"}, "[0]::targets: expected a list"),
    ],
)
async def test_an_error_keeps_the_targets_and_an_empty_list_ends_them(site, answer, cause, caplog):
    site.listed = site.groups("a")

    async with site.collecting(**site.by_http(url=site.url.replace("//", "//me:hunter2@") + "?key=hunter2")):
        await site.scrapes_of("a", count=1)
        site.instead = answer
        await eventually(lambda: logged(caplog, FAILED))
        await site.scrapes_of("a")
        await site.end_of()
        site.listed, site.instead = [], None
        await site.end_of("a")

    assert cause in logged(caplog, FAILED)[0]["error"]
    assert "hunter2" not in caplog.text


async def test_half_a_rotation_of_certificates_is_logged_and_does_no_harm(site, tmp_path_factory, caplog):
    old, new = (Authority(tmp_path_factory.mktemp(name)) for name in ("old", "new"))
    mount = Mount(tmp_path_factory.mktemp("mount"), **old.pems(old.client))
    tls = {f"{part}_file": mount[part] for part in ("ca", "cert", "key")} | {"server_name": "peer.test"}
    site.listed = site.groups("before")

    async def answer(_):
        return web.json_response(site.listed, headers={"Connection": "close"})

    async with http_server(answer, ssl=old.server_context()) as port:
        async with site.collecting(**site.by_http(url=f"https://127.0.0.1:{port}", tls_config=tls)):
            await site.scrapes_of("before", count=1)
            mount.overwrite(cert=new.pems(new.client)["cert"])
            await eventually(lambda: logged(caplog, "Failed to reload certificates"))
            site.listed = site.groups("after")
            await site.scrapes_of("after", count=1)

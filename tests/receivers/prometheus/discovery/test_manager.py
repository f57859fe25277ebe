"""What holds for every kind of discovery."""

import json
import subprocess
import sys

import pytest

from pipeline import ConfigError
from tests.support.peers import eventually
from tests.support.rig import logged


async def test_a_target_goes_stale_only_when_the_last_source_drops_it(site, tmp_path):
    file = tmp_path / "a.json"
    file.write_text(json.dumps(site.groups("file", "both")))
    site.listed = site.groups("static", "both", "http")

    async with site.collecting(
        static_configs=site.groups("static"), file_sd_configs=[{"files": [str(file)]}], **site.by_http()
    ):
        await site.scrapes_of("static", "file", "both", "http", count=1)
        site.listed = []
        await site.scrapes_of("static", "both")
        await site.end_of("http")
        file.unlink()
        await site.end_of("http", "file", "both")


async def test_a_change_relabels_only_its_own_source(site, tmp_path):
    (tmp_path / "many.json").write_text(json.dumps(site.groups("kept", *(f"dropped {n}" for n in range(500)))))
    rules = [{"source_labels": ["n"], "regex": "dropped.*", "action": "drop"}]

    async with site.collecting(file_sd_configs=[{"files": [f"{tmp_path}/*.json"]}], relabel_configs=rules):
        await site.scrapes_of("kept", count=1)
        (rule,) = site.service.rules.all()
        assert rule.tried == 501
        (tmp_path / "one.json").write_text(json.dumps(site.groups("new")))
        await site.scrapes_of("new", count=1)

    assert rule.tried == 502
    assert set(site.names()) == {"kept", "new"}


async def test_the_target_limit_counts_all_sources_and_recovers(site):
    site.listed = site.groups("a", "b")

    async with site.collecting(static_configs=site.groups("static"), target_limit=2, **site.by_http()):
        await site.scrapes_of("static", "a", "b", count=2)
        assert site.sink.values("up")[-3:] == [0, 0, 0]
        site.listed = site.groups("a")
        await site.end_of("b")
        await site.scrapes_of("static", "a", count=2)
        assert site.sink.values("up")[-2:] == [1, 1]


async def test_churn_is_summed_up_in_the_log(site, caplog):
    def updates():
        return logged(caplog, "Scrape targets updated")

    async with site.collecting(**site.by_http(refresh_interval="1s"), scrape_interval="1s"):
        for number in range(20):
            site.listed = site.groups(str(number))
            await site.scrapes_of(str(number), count=1)
        await eventually(lambda: sum(line["added"] for line in updates()) == 20)

    assert (sum(line["removed"] for line in updates()), updates()[-1]["targets"]) == (19, 1)
    assert len(updates()) < 10


async def test_a_reload_keeps_targets_while_their_sources_fail(site, tmp_path):
    file, files = tmp_path / "a.json", {"file_sd_configs": [{"files": [f"{tmp_path}/*.json"]}]}
    file.write_text(json.dumps(site.groups("file")))
    site.listed = site.groups("stays", "goes")

    async with site.collecting(**files, **site.by_http()):
        await site.scrapes_of("file", "stays", "goes", count=1)
        site.instead = {"status": 503}
        file.write_text("[{")
        await site.reload(**files, **site.by_http(), sample_limit=100)
        await site.reload(**files, **site.by_http(refresh_interval="4s"))
        await site.scrapes_of("file", "stays", "goes")
        await site.end_of()
        site.listed, site.instead = site.groups("stays"), None
        await site.end_of("goes")


async def test_a_source_that_goes_during_a_reload_goes_stale(site, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.json").write_text(json.dumps(site.groups(name)))

    async with site.collecting(file_sd_configs=[{"files": [f"{tmp_path}/*.json"]}]):
        await site.scrapes_of("a", "b", count=1)
        await site.reload(file_sd_configs=[{"files": [f"{tmp_path}/a.json"]}])
        await site.scrapes_of("a")
        await site.end_of("b")


def test_a_discoverer_is_imported_only_if_it_is_used():
    script = "import sys, receivers.prometheus; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()

    assert "receivers.prometheus.discovery.manager" in modules
    assert [name for name in modules if name == "dns" or name.endswith(("_sd", ".discoverer"))] == []


@pytest.mark.parametrize(
    ("key", "settings", "message"),
    [
        ("file", {"files": ["a.json", "a.txt"]}, "files[1]: must end in .json, .yml or .yaml"),
        ("file", {"files": ["*/a.json"]}, "files[0]: may have * only after its last /"),
        ("file", {"files": ["a.json"], "refresh_interval": "0s"}, "refresh_interval: must be positive"),
        ("http", {"url": "a.test/targets"}, "url: expected a URL that starts with http:// or https://"),
        ("dns", {"names": ["a.test"], "type": "A"}, "port: is required, as A records hold none"),
        ("dns", {"names": ["a.test"], "type": "A", "port": 70000}, "port: must be between 1 and 65535"),
        ("dns", {"names": ["a..test"]}, "names[0]: this is not a DNS name"),
    ],
)
async def test_a_mistake_is_named(site, key, settings, message):
    with pytest.raises(ConfigError) as refusal:
        async with site.collecting(**{f"{key}_sd_configs": [settings]}):
            pass

    assert f"scrape_configs[0]::{key}_sd_configs[0]::{message}" in str(refusal.value)

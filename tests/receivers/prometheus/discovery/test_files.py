import json
import os

import pytest

from pipeline.runtime.clock import ManualClock
from tests.support.certificates import Mount
from tests.support.peers import eventually
from tests.support.rig import logged

FAILED = "Failed to discover targets in a file"


def in_files(*patterns, **keys):
    return {"file_sd_configs": [{"files": [str(pattern) for pattern in patterns], **keys}]}


async def test_files_may_come_change_and_go(site, tmp_path, caplog):
    folder = tmp_path / "later"

    async with site.collecting(**in_files(folder / "*.json")):
        await eventually(lambda: logged(caplog, "No file matches"))
        folder.mkdir()
        (folder / "a.json").write_text(json.dumps(site.groups("a", "b")))
        await site.scrapes_of("a", "b", count=1)
        (folder / "a.json").write_text(json.dumps(site.groups("a", "c")))
        await site.end_of("b")
        (folder / "a.json").unlink()
        await site.end_of("a", "b", "c")


async def test_a_config_map_is_followed_as_its_link_is_swapped(site, tmp_path, caplog):
    mount = Mount(tmp_path, **{"targets.json": json.dumps(site.groups("a", "b")).encode()})

    async with site.collecting(**in_files(tmp_path / "*.json")):
        await site.scrapes_of("a", "b", count=1)
        mount.swap(**{"targets.json": json.dumps(site.groups("a", "c")).encode()})
        await site.scrapes_of("a", "c")
        await site.end_of("b")

    assert not logged(caplog, FAILED)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", "", "this is not JSON"),
        ("a.json", '[{"targets": ["a:1"', "this is not JSON"),
        ("a.json", '[{"target": []}]', '[0]::target: unknown key; did you mean "targets"?'),
        ("a.json", '[{"labels": {"rack": 7}}]', "[0]::labels::rack: expected text in quotes"),
        ("a.yaml", "- targets: [a:1,\n", "a.yaml:2: not valid YAML"),
        ("a.yaml", "- targets: [a:1]\n  targets: [b:1]\n", 'the key "targets" is already set on line 1'),
        ("a.yaml", "targets: [a:1]\n", "expected a list of objects"),
        ("a.yaml", "- targets: [!secret a]\n", "not valid YAML"),
    ],
)
async def test_a_broken_file_keeps_its_targets(site, tmp_path, name, text, cause, caplog):
    (tmp_path / name).write_text(json.dumps(site.groups("a")))

    async with site.collecting(**in_files(tmp_path / name)):
        await site.scrapes_of("a", count=1)
        (tmp_path / name).write_text(text)
        await eventually(lambda: logged(caplog, FAILED))
        await site.scrapes_of("a")

    await site.end_of()
    assert cause in logged(caplog, FAILED)[0]["error"]


async def test_a_yaml_file_that_is_written_slowly_counts_only_when_it_is_whole(site, tmp_path, caplog):
    file, clock = tmp_path / "a.yaml", ManualClock()
    first, second = (f"- labels: {{n: {name}}}\n  targets:\n  - 127.0.0.1:{site.port}\n" for name in "ab")
    file.write_text(second)
    os.mkfifo(tmp_path / "pipe.yaml")  # It is refused at each scan, which shows that a scan has run.

    async def look(times):
        for _ in range(times):
            before = len(logged(caplog, FAILED))
            await clock.advance(2)
            await eventually(lambda before=before: len(logged(caplog, FAILED)) > before)

    async with site.collecting(clock, **in_files(tmp_path / "*.yaml", refresh_interval="2s")):
        await eventually(lambda: logged(caplog, "Scrape targets updated"))
        for text, looks in (("", 2), (first, 1), (first + second[:-10], 2), (first + second, 3)):
            file.write_text(text)
            await look(looks)
        await clock.advance(60)
        await eventually(lambda: logged(caplog, "Scrape targets updated")[1:])

    changes = [(line["added"], line["removed"]) for line in logged(caplog, "Scrape targets updated")]
    assert changes == [(1, 0), (1, 0)]


async def test_a_yaml_file_that_stays_empty_has_no_targets(site, tmp_path):
    (tmp_path / "a.yaml").write_text(json.dumps(site.groups("a")))

    async with site.collecting(**in_files(tmp_path / "a.yaml")):
        await site.scrapes_of("a", count=1)
        (tmp_path / "a.yaml").write_text("")
        await site.end_of("a")

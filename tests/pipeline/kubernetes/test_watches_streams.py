"""JSON that is taken apart as it arrives."""

import json

import pytest

from pipeline.kubernetes.streams import JsonStream

ITEMS = [{"metadata": {"name": 'é "]}\n☃', "items": [1]}}, {}, {"metadata": None}]
HEAD = {"kind": "PodList", "metadata": {"continue": "x"}}


def stream(text, size, sent=None):
    async def chunks():
        data = text.encode()
        for at in range(0, len(data), size):
            if sent is not None:
                sent.append(at)
            yield data[at : at + size]

    return JsonStream(chunks())


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize("layout", [{}, {"indent": 2, "sort_keys": True}])
async def test_a_list_reads_the_same_however_it_is_cut(size, layout):
    head, text = {}, json.dumps(HEAD | {"items": ITEMS}, ensure_ascii=False, **layout)
    assert ([item async for item in stream(text, size).items(head)], head) == (ITEMS, HEAD)


async def test_an_item_is_handed_on_before_the_next_is_read():
    sent, text = [], json.dumps({"items": ITEMS})
    async for item in stream(text, 1, sent).items({}):
        assert text[: len(sent)].endswith(json.dumps(item))
    assert len(sent) == len(text)


async def test_a_list_that_is_cut_short_anywhere_is_refused():
    text = json.dumps(HEAD | {"items": ITEMS})
    for end in range(len(text)):
        with pytest.raises(ValueError, match="JSON"):
            [item async for item in stream(text[:end], 5).items({})]


async def test_an_object_without_an_end_is_refused():
    async def endless():
        yield b'{"a": "'
        while True:
            yield b"x" * (4 << 20)

    with pytest.raises(ValueError, match="broken or cut short"):
        await anext(JsonStream(endless()).values())

"""A short, seeded run of each subject: its seeds, with pieces cut out, repeated, or put in from its words."""

import socket

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline.errors import ConfigError
from pipeline.service.config import load
from tests.fuzz import SUBJECTS, subject_named
from tests.fuzz.limits import MEBIBYTES, limited
from tests.support.configs import VALID


@st.composite
def spoiled(draw, seeds, words):
    data = seeds[draw(st.integers(0, len(seeds) - 1))]
    for _ in range(draw(st.integers(0, 3))):
        start = draw(st.integers(1, max(1, len(data))))
        end = start + draw(st.integers(0, 12))
        piece = draw(st.sampled_from(words) | st.binary(max_size=2) | st.just(data[start:end] * 2))
        data = data[:start] + piece + data[end:]
    return data


@pytest.mark.parametrize("name", SUBJECTS)
def test_any_input_works_or_gets_the_subjects_own_error(name):
    subject = subject_named(name)
    seeds = [seed for seed in dict.fromkeys(subject.seeds()) if len(seed) < 4096]
    words = [word if isinstance(word, bytes) else word.encode() for word in subject.WORDS]

    @settings(max_examples=200, suppress_health_check=[HealthCheck.too_slow])
    @given(spoiled(seeds, words))
    def check(data):
        with limited():
            subject.run(data)

    check()


def test_an_input_that_takes_too_much_memory_is_a_finding():
    with pytest.raises(MemoryError), limited():
        bytearray(2 * MEBIBYTES << 20)


def test_a_fuzzed_config_reaches_no_file_and_no_socket(tmp_path):
    (path := tmp_path / "valid.yaml").write_text(VALID)
    with subject_named("config").cut_off():
        with pytest.raises(ConfigError, match="turned off"):
            load([str(path)])
        with pytest.raises(PermissionError):
            path.read_text()
        with pytest.raises(AssertionError, match="socket"):
            socket.socket()
    assert load([str(path)]).service.pipelines

"""Fuzz one subject with atheris: `python -m tests.fuzz ottl --minutes 10`. It needs the `fuzz` extra."""

import argparse
import hashlib
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.fuzz import SUBJECTS, subject_named

_MAX_INPUT_LENGTH = 4096


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("subject", choices=SUBJECTS)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--folder", type=Path, default=Path.home() / ".cache" / "otel-pipeline-fuzz")
    parser.add_argument("--replay", type=Path, help="run this one input, and show what it raises")
    options = parser.parse_args()
    subject = subject_named(options.subject)
    if options.replay:
        return subject.run(options.replay.read_bytes())
    folder = options.folder / options.subject
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in subject.seeds():
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    words = (word if isinstance(word, bytes) else word.encode() for word in subject.WORDS)
    (folder / "words").write_text("".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words))
    findings = Path(tempfile.mkdtemp(prefix="findings-", dir=folder))
    flags = {
        "max_total_time": round(options.minutes * 60),
        "max_len": _MAX_INPUT_LENGTH,
        "dict": folder / "words",
        "entropic_scale_per_exec_time": 1,  # Quick inputs get more turns.
        "timeout": 120,  # For a loop in C, which the limit on each input cannot break into.
        "artifact_prefix": f"{findings}/",
        "print_final_stats": 1,
    }
    command = [sys.executable, "-m", "tests.fuzz.engine", options.subject, findings, corpus]
    print(f"The log is {folder / 'log'}", flush=True)
    with (folder / "log").open("w") as log:
        status = subprocess.call([*command, *(f"-{key}={value}" for key, value in flags.items())], stderr=log)
    found = sorted(findings.iterdir())
    print(f"{options.subject}: {_figures((folder / 'log').read_text(errors='replace'))}, {len(found)} findings")
    print(*found, sep="\n", end="\n" if found else "")
    return 1 if found or status else 0


def _figures(log):
    seeded, last = re.search(r"INITED cov: (\d+)", log), re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", log)
    return f"{last[1]} inputs, {last[2]} edges ({seeded[1]} at the start)" if last else "it did not finish"


if __name__ == "__main__":
    sys.exit(main())

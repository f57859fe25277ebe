"""The process that libFuzzer takes over. It goes on after a finding, and keeps the first input for each place."""

import sys
import traceback
from pathlib import Path

import atheris

from tests.fuzz import subject_named
from tests.fuzz.limits import TooSlow, limited

_OURS = ["pipeline", "receivers", "processors", "exporters", "ottl_grammar"]


def main(name, findings, *libfuzzer_arguments):
    with atheris.instrument_imports(include=_OURS, enable_loader_override=False):
        subject = subject_named(name)
        import pipeline.prometheus.protobuf.reader  # noqa: F401  The receiver would import it only later.

    def run(data):
        try:
            with limited():
                subject.run(data)
        except (Exception, TooSlow) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            path = Path(findings) / f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
            if not path.exists():
                path.write_bytes(data)
                print(f"Finding: {path}", *traceback.format_exception(error, limit=-8), sep="\n", file=sys.stderr)

    atheris.Setup([name, *libfuzzer_arguments], run)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

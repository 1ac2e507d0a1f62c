"""Fuzz one parser with atheris: `python -m tests.fuzz.run TARGET FOLDER [libFuzzer flags]`.

FOLDER keeps the corpus, and an input and a traceback for each distinct fault.
"""

import random
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import atheris
from google.protobuf.message import DecodeError

with atheris.instrument_imports(include=["dfgraph", "dfgraph_proto", "dfgraph_writer"]):
    from tests.fuzz.mutations import mutate_message
    from tests.fuzz.targets import TARGETS, accepts, conditions


def main(name, folder, *flags):
    target = TARGETS[name]
    corpus, faults, scratch = (Path(folder, name, each) for each in ("corpus", "faults", "scratch"))
    for each in (corpus, faults, scratch):
        each.mkdir(parents=True, exist_ok=True)

    def try_input(data):
        try:
            accepts(target, data, scratch)
        except Exception as error:  # Noted, so that one fault does not hide the next.
            place = traceback.extract_tb(error.__traceback__)[-1]
            fault = faults / f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}"
            if not fault.exists():
                fault.write_bytes(data)
                fault.with_suffix(".txt").write_text(ascii(error) + "\n" + traceback.format_exc())

    def mutate(data, most, seed):
        if target.message and seed % 8:
            with suppress(DecodeError):
                mutate_message(message := target.message.FromString(data), random.Random(seed))
                return message.SerializeToString()[:most]
        return atheris.Mutate(data, most)

    with conditions():
        for number, seed in enumerate(target.seeds(scratch)):
            (corpus / f"seed-{number}").write_bytes(seed)
        usual = ["-max_total_time=600", "-max_len=16384", "-timeout=30", "-print_final_stats=1"]
        arguments = [sys.argv[0], str(corpus), *usual, f"-artifact_prefix={faults}/", *flags]
        atheris.Setup(arguments, try_input, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Coverage-guided fuzzing with atheris. Each input is a story: events, one a line.

Arguments go to libFuzzer. A file's name in place of them runs that input alone.
"""

import sys
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["placerd"]):
    from tests.tools.fuzz.mutations import EVENTS, STORIES, mutated_story
    from tests.tools.fuzz.oracle import check_story

FOLDER = Path("build/fuzz")
DEFAULTS = [
    "-max_total_time=240",
    "-max_len=16384",
    "-timeout=30",
    "-rss_limit_mb=2048",
    "-print_final_stats=1",
    f"-artifact_prefix={FOLDER}/",
]


def mutate(data, most_bytes, seed):
    random, lines = Random(seed), data.split(b"\n")
    if random.random() < 0.7:
        lines = mutated_story(random, lines)
    else:
        place = random.randrange(len(lines))
        lines[place] = atheris.Mutate(lines[place], len(lines[place]) + 16)
    return b"\n".join(lines)[:most_bytes]


def seeded_corpus():
    corpus = FOLDER / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, lines in enumerate([*STORIES, *([event] for event in EVENTS)]):
        (corpus / f"seed-{number}").write_bytes(b"\n".join(lines))
    return str(corpus)


def main(program, *arguments):
    if all(argument.startswith("-") for argument in arguments):
        arguments = (*arguments, seeded_corpus())
    atheris.Setup(
        [program, *DEFAULTS, *arguments],
        lambda data: check_story(data.split(b"\n")),
        custom_mutator=mutate,
    )
    atheris.Fuzz()


main(*sys.argv)

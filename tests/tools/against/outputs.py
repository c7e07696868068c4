"""Feeds both sides the same events, and compares all that they publish, answer and store."""

import hashlib
import tempfile
from itertools import zip_longest
from pathlib import Path

from tests.tools.against.sides import ROOT, WORKING_TREE, Failed

SHOWN_BYTES = 300


def compare(revision, folders, count, with_records):
    """Print the first difference in each story, and return whether there was none."""
    stories = _cases([ROOT / "tests", *folders]) | _seeded(revision, count)
    kept = revision.tree.parent / "transcripts"
    kept.mkdir(exist_ok=True)
    probe = revision.script("probe.py").read_bytes()
    differing = 0
    with (
        tempfile.TemporaryDirectory() as folder,
        revision.probe() as old_probe,
        WORKING_TREE.probe() as new_probe,
    ):
        story = Path(folder, "story")
        new = Path(folder, "new")
        for name, events in stories.items():
            story.write_bytes(events)
            old = kept / hashlib.sha256(probe + events).hexdigest()
            if not old.exists():
                old_probe("transcribe", story, old.with_suffix(".part"))
                old.with_suffix(".part").rename(old)
            new_probe("transcribe", story, new)
            if found := first_difference(_lines(old, with_records), _lines(new, with_records)):
                differing += 1
                print(name, *found, sep="\n  ", flush=True)
    print(f"{differing} of {len(stories)} stories differ from {revision.name}")
    return not differing


def _cases(folders):
    cases = {}
    for folder in folders:
        paths = sorted(folder.rglob("*.case"))
        if not paths:
            raise Failed(f"{folder} has no .case files")
        for path in paths:
            lines = map(bytes.strip, path.read_bytes().splitlines())
            events = [line for line in lines if line and not line.startswith((b"#", b"=>"))]
            cases[path] = b"\n".join(events)
    return cases


def _seeded(revision, count):
    writer = hashlib.sha256(revision.script("write_stories.py").read_bytes()).hexdigest()
    folder = revision.tree.parent / f"stories-{writer[:8]}"
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{seed}.jsonl" for seed in range(count)]
    if not all(map(Path.exists, paths)):
        print(f"Writing {count} stories with {revision.name}", flush=True)
        if revision.start("write_stories.py", folder, count).wait():
            raise Failed(f"{revision.name} could not write the stories")
    return {path: path.read_bytes() for path in paths}


def _lines(transcript, with_records):
    lines = transcript.read_bytes().split(b"\n")
    return [line for line in lines if with_records or not line.startswith(b"record ")]


def first_difference(old_lines, new_lines):
    """The step, and both sides' lines near the first byte that differs. A crash counts too."""
    step = b""
    for old, new in zip_longest(old_lines, new_lines, fillvalue=b"(nothing)"):
        if old != new or new.startswith(b"crash "):
            at = next((at for at, (a, b) in enumerate(zip_longest(old, new)) if a != b), 0)
            return _excerpt(step, 0), f"- {_excerpt(old, at)}", f"+ {_excerpt(new, at)}"
        if old.startswith(b"step "):
            step = old
    return None


def _excerpt(line, at):
    start = at - SHOWN_BYTES // 2
    shown = line[:SHOWN_BYTES]
    if start > 60:
        shown = line[:60] + b" ... " + line[start : start + SHOWN_BYTES]
    return shown.decode(errors="replace")

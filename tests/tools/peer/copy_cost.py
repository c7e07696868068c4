"""The plain rate beside that of a daemon that writes no copy. Run as a module, it is one."""

import runpy
from statistics import median
from unittest.mock import patch

ROUNDS = 15


async def measure(run):
    from placerd.bench import shapes
    from placerd.bench.daemon_process import DaemonProcess
    from placerd.bench.rig import Rig

    async def rate(rig):
        return await rig.flood([job.place() for job in rig.jobs(shapes.plain, run.requests)])

    async with Rig.open(run.kafka, run.nodes) as real:
        with patch.object(DaemonProcess, "MODULE", __name__):
            async with Rig.open(run.kafka, run.nodes) as bare:
                run.say("the plain rate with and without the copy")
                for rig in real, bare:
                    await rig.fill(shapes.plain, 2 * run.requests)
                rounds = [(await rate(real), await rate(bare)) for _ in range(ROUNDS)]
    with_copy, without = map(median, zip(*rounds, strict=True))
    return {"with_copy_per_s": with_copy, "without_copy_per_s": without}


async def _write_nothing(*_):
    pass


if __name__ == "__main__":
    with patch("placerd.recovery.copy.writer.CopyWriter.add", _write_nothing):
        runpy.run_module("placerd", run_name="__main__")

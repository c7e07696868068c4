"""Reads the outputs of `changes_only` workloads as their consumers must."""


class WholeSets:
    """Turns each change of one part into the decision that it stands for."""

    def __init__(self):
        self._held = {}  # by workload, then replica

    def read(self, output):
        if "added" in output:
            held = dict(self._held.get(output["workload"], {}))
            for gone in output["removed"]:
                del held[gone["replica"]]
            held |= {each["replica"]: each for each in output["added"] + output["changed"]}
            assert len(held) == output["count"], output
            kind = "decision" if output["type"] == "change" else output["type"]
            output = output | {"type": kind, "placements": [held[key] for key in sorted(held)]}
        if output["type"] == "decision" and "placements" in output:
            self._held[output["workload"]] = {
                each["replica"]: each for each in output["placements"]
            }
        return output

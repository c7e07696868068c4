"""One node's resources as one workload sees them."""

from dataclasses import replace

MAY_BE_UNKNOWN = ("cpu", "memory", "disk")
DISK_SETTLES_S = 300


class Room:
    def __init__(self, node, policy, residents, workload):
        self.node, self.policy, self.residents = node, policy, residents
        self.workload, self.needs = workload, workload.needs
        self.exact = workload.exact or any(other.exact for other, _ in residents)
        known = [name for name in MAY_BE_UNKNOWN if name in node.capacity]
        self.checked = known + sorted(self.needs.keys() - MAY_BE_UNKNOWN)

    def capacity(self, name):
        return self.node.capacity.get(name, 0)

    def allocatable(self, name):
        if self.exact or name not in MAY_BE_UNKNOWN:
            return self.capacity(name)
        if name == "disk":
            return self.capacity(name) * (100 - self.policy["min_free_disk_percent"]) // 100
        return self.capacity(name) * self.policy[f"{name}_overcommit_percent"] // 100

    def in_use(self, name):
        booked = sum(workload.needs.get(name, 0) for workload, _ in self.residents)
        if name != "disk" or self.exact or self.node.disk_free is None:
            return booked
        unwritten = sum(
            workload.needs.get("disk", 0)
            for workload, replica in self.residents
            if not replica.pinned and self.node.disk_read_s - replica.since_s < DISK_SETTLES_S
        )
        return max(booked, self.capacity("disk") - self.node.disk_free + unwritten)

    def free(self, name):
        return self.allocatable(name) - self.in_use(name)

    def shortfall(self, name):
        return max(0, self.needs.get(name, 0) - min(self.free(name), self.capacity(name)))

    def lacking(self):
        return [name for name in self.checked if self.shortfall(name)]

    def fits_if_empty(self):
        empty = Room(replace(self.node, disk_free=None), self.policy, [], self.workload)
        return empty.is_exact_size() if empty.exact else not empty.lacking()

    def is_exact_size(self):
        return all(self.node.capacity.get(name) == need for name, need in self.needs.items())

    def unverified(self):
        wanted = ["cpu", "memory"] + ["disk"] * ("disk" in self.needs)
        return any(name not in self.node.capacity for name in wanted)

    def headroom(self):
        shares = [
            (self.free(name) - self.needs.get(name, 0)) * 1000 // self.allocatable(name)
            for name in self.checked
            if self.allocatable(name) and (name != "disk" or name in self.needs)
        ]
        return min(shares, default=None)

"""Turns events into decisions and acks."""

from tests.properties.reference import rules
from tests.properties.reference.plan import Plan
from tests.properties.reference.values import domain
from tests.properties.reference.world import Node, Workload, World


def turn(workload):
    return (not workload.everywhere, -workload.priority, workload.name)


class Scheduler:
    def __init__(self):
        self.world = World()
        self.outputs = []
        self.witnesses = []
        self.searches = 0

    def handle(self, event, witnesses=()):
        """The outputs that an event causes. `witnesses` are the engine's; see `Plan`."""
        self.outputs, self.witnesses = [], witnesses
        time_s = event.get("time", self.world.now_s)
        self.advance(time_s)
        match event["type"]:
            case "node.heartbeat":
                node = self.world.nodes.setdefault(event["node"], Node(event["node"]))
                if time_s >= node.heard_s:
                    node.hear(event, time_s)
            case "workload.place":
                self.place(event)
            case "workload.release":
                self.release(event)
            case "clock":
                pass
            case _:
                self.outputs.append({"type": "ack", "request": event["id"], **self.obey(event)})
        self.settle()
        self.advance(time_s)
        return self.outputs

    def advance(self, time_s):
        world = self.world
        time_s = max(time_s, world.now_s)
        while due := [timer for timer in self.timers() if timer[0] <= time_s]:
            first_s = min(due_s for due_s, _, _ in due)
            world.now_s = max(world.now_s, first_s)
            for due_s, node, is_silent in due:
                if due_s == first_s and is_silent:
                    node.silent = True
                elif due_s == first_s:
                    node.flapping = False
            self.settle()
        world.now_s = time_s

    def timers(self):
        """When each node falls silent (True), or is no longer held for flapping (False)."""
        timeout_s = self.world.policy["heartbeat_timeout_s"]
        for node in self.world.nodes.values():
            if timeout_s and not node.silent:
                yield node.heard_s + timeout_s + 0.001, node, True
            if node.flapping and not node.offline:
                yield node.returns_s[-1] + 300, node, False

    def witness(self, name):
        """The set in the engine's next output: empty if that is no success of this workload's."""
        if not self.witnesses:
            return None
        upcoming = (self.witnesses[len(self.outputs) :] or [{}])[0]
        if upcoming.get("workload") != name or upcoming["outcome"] != "placed":
            return {}
        return {each["replica"]: each["node"] for each in upcoming["placements"]}

    def place(self, request):
        world, workload = self.world, Workload(request)
        before = world.workloads.get(workload.name)
        old = before.replicas if before else {}
        world.workloads[workload.name] = workload
        plan = Plan(world, workload, self.witness(workload.name), request.get("explain", 1))
        placed = plan.carry_out(before)
        self.searches += plan.searched
        if placed:
            details = {"missing": plan.missing(), "warnings": plan.warnings()}
            details |= plan.first_placed or plan.first_failed or {}
            self.decide(request, "placed", old, workload.replicas, details)
        else:
            self.decide(request, "rejected", old, old, plan.first_failed or {})
        if not placed or request.get("dry_run"):
            del world.workloads[workload.name]
            if before:
                world.workloads[workload.name] = before

    def release(self, request):
        before = self.world.workloads.get(request["workload"])
        self.decide(request, "released", before.replicas if before else {}, {}, {})
        if before and not request.get("dry_run"):
            del self.world.workloads[before.name]

    def settle(self):
        """Lets "all" workloads, then short ones by priority, follow the fleet until none can."""
        changed = True
        while changed:
            queue = sorted(self.world.workloads.values(), key=turn)
            changed = sum(map(self.follow_fleet, queue))

    def follow_fleet(self, workload):
        if len(workload.replicas) == workload.count:
            return False
        old = dict(workload.replicas)
        plan = Plan(self.world, workload, self.witness(workload.name))
        if workload.everywhere:
            plan.shed()
        plan.grow()
        if workload.replicas == old:
            return False
        details = {"cause": "fleet", "missing": plan.missing(), "warnings": plan.change_warnings()}
        self.decide({"workload": workload.name}, "placed", old, workload.replicas, details)
        return True

    def decide(self, request, outcome, old, new, details):
        decision = {
            "type": "preview" if request.get("dry_run") else "decision",
            "request": request.get("id"),
            "workload": request["workload"],
            "cause": "request",
            "outcome": outcome,
            "placements": [self.placement(number, new[number]) for number in sorted(new)],
            "removed": [self.placement(n, old[n]) for n in sorted(old) if n not in new],
            "moves": [
                {"replica": number, "from": old[number].node, "to": new[number].node}
                for number in sorted(old)
                if number in new and old[number].node != new[number].node
            ],
        }
        self.outputs.append(decision | details)

    def placement(self, number, replica):
        labels = self.world.labels_of(self.world.nodes[replica.node])
        return {"replica": number, "node": replica.node, "zone": domain("zone", None, labels)}

    def obey(self, command):
        if refusal := self.objection(command):
            return {"outcome": "rejected", **refusal}
        if command.get("dry_run"):
            return {"outcome": "applied", "dry_run": True}
        world = self.world
        match command["type"].split("."):
            case "policy", "set":
                world.policy |= command["policy"]
            case "node", "remove":
                del world.nodes[command["node"]]
            case "node", verb:
                node = world.nodes[command["node"]]
                node.cordoned = verb == "cordon"
                if not node.cordoned:
                    node.flapping, node.returns_s = False, ()
            case table, "put":
                getattr(world, f"{table}s")[command["name"]] = command
            case table, "delete":
                del getattr(world, f"{table}s")[command["name"]]
        return {"outcome": "applied"}

    def objection(self, command):
        world = self.world
        match command["type"].split("."):
            case "node", _ if command["node"] not in world.nodes:
                return {"error": "no such node"}
            case "node", "remove" if world.residents()[command["node"]]:
                return {"error": "the node holds replicas"}
            case table, "delete" if command["name"] not in getattr(world, f"{table}s"):
                return {"error": f"no such {table}"}
            case "rule", "put":
                proposed = list((world.rules | {command["name"]: command}).values())
                codes = rules.conflict_codes(proposed, world.nodes) - {"fleet_too_small"}
                return codes and {"conflicts": [{"code": code} for code in sorted(codes)]}
        return None

"""Nodes that are real `placerd agent --exec` processes, and an operator for their cell."""

import json
import os
import secrets
import shutil
import signal
import subprocess
from contextlib import contextmanager

from tests.support import wait_until
from tests.support.command import PLACERD
from tests.support.runs import Runs

ADMIN_TOKEN = "the-operators-token-in-these-tests"
NODE_TOKEN = "the-token-of-the-nodes-in-these-tests"


@contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


class Nodes:
    def __init__(self, cell, folder, daemons=1, **policy):
        self.cell, self.folder = cell, folder
        self.runs = Runs(folder)
        self.agents = {}
        self._commands = {}
        tokens = [{"name": "nodes", "role": "node", "pattern": "*", "token": NODE_TOKEN}]
        (folder / "tokens.json").write_text(json.dumps(tokens))
        settings = {"token": ADMIN_TOKEN, "tokens_file": folder / "tokens.json"}
        self.daemon = cell.start_leader(**settings)
        for standby in [cell.start(**settings) for _ in range(daemons - 1)]:
            standby.wait_for_role("standby")
        self.send("policy.set", policy=policy)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for node, agent in self.agents.items():
            agent.kill()
            agent.wait()
            print(f"--- {node}\n{self.log(node)}")  # shown on failure
        shutil.rmtree(self.folder / "state", ignore_errors=True)
        wait_until(lambda: not self.runs.live(), "the replicas to end with their files")

    def add(self, node, *flags, kafka=None, http=None, placerd=PLACERD):
        http = http or [daemon.address for daemon in self.cell.daemons]
        self._commands[node] = [
            *(*placerd, "agent", f"--node={node}", f"--label=zone={node[0]}", "--interval=0.5"),
            *(f"--kafka={kafka or self.cell.servers.kafka}", f"--http={','.join(http)}"),
            *(f"--cell={self.cell.name}", f"--state-dir={self.folder / 'state'}"),
            *(f"--exec={self.runs.program}", "--stop-timeout=1", *flags),
        ]
        self.start(node)

    def start(self, node):
        own = {"PLACERD_TOKEN": NODE_TOKEN, "COLOUR": "green"}
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PLACERD_")}
        with (self.folder / f"{node}.log").open("ab") as log:
            self.agents[node] = subprocess.Popen(
                self._commands[node], env=inherited | own, stdout=log, stderr=log
            )

    def log(self, node):
        return (self.folder / f"{node}.log").read_text()

    def online(self):
        return {each["node"] for each in self.daemon.ask("query.nodes")["nodes"] if each["online"]}

    def wait_until_online(self):
        wait_until(lambda: self.online() == self.agents.keys(), "every node to be online", 120)

    def send(self, kind, **fields):
        answer = self.cell.decide({"type": kind, "id": secrets.token_hex(8)} | fields, "control")
        assert answer["outcome"] in ("placed", "released", "applied"), answer
        wait_until(
            lambda: self.daemon.ask("query.config")["as_of"] >= answer["seq"],
            "the daemon, which may now be a standby, to know of it",
        )
        return answer

    def place(self, workload, **fields):
        return self.send("workload.place", workload=workload, **fields)

    def listed(self, workload):
        found = self.daemon.ask("query.workloads", workload=workload)["workloads"]
        return found[0] if found else None

    def wait_for(self, workload, **fields):
        """Until its first placement has these fields."""

        def found():
            first = next(iter(self.listed(workload)["placements"]), {})
            return all(first.get(key) == value for key, value in fields.items()) and first

        return wait_until(found, f"{workload} to have {fields}")

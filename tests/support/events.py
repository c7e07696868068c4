def heartbeat(node, cpu=4, **labels):
    capacity = {"cpu": cpu, "memory": "64Gi"}
    return {"type": "node.heartbeat", "node": node, "capacity": capacity, "labels": labels}


def place(name, cpu=1, **fields):
    """A request whose id is its workload's name."""
    return {"type": "workload.place", "id": name, "workload": name, "needs": {"cpu": cpu}} | fields

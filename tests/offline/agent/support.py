from placerd.client import Assignment


def assignment(**fields):
    usual = {"workload": "db", "replica": 0, "generation": 7, "revision": 1, "state": "starting"}
    return Assignment.from_raw(usual | {"needs": {}, "data": None, "fence": True} | fields)

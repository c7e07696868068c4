import json

from typer.testing import CliRunner

from placerd.cli import app

FLEET = """\
- {type: node.heartbeat, node: a-1, labels: {region: eu, zone: a, disk: ssd},
   capacity: &small {cpu: 8, memory: 32Gi}}
- {type: node.heartbeat, node: a-2, labels: {region: eu, zone: a}, capacity: {cpu: 8, memory: 8Gi}}
- {type: node.heartbeat, node: b-1, labels: {region: eu, zone: b, disk: ssd}, capacity: *small}
- {type: workload.place, workload: web, replicas: 2, needs: {cpu: 500m, memory: 1Gi},
   spread: [{topology: zone, max: 1}]}
- {type: workload.place, workload: db, needs: {memory: 48Gi}, selector: {disk: ssd}}
"""


def placerd(*arguments, stdin=None, status=0):
    words = arguments[0].split() + [str(each) for each in arguments[1:]]
    result = CliRunner().invoke(app, words, input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def offline(command, *events, status=0):
    """Run on FLEET and these further events."""
    stdin = FLEET + "".join(f"- {json.dumps(event)}\n" for event in events)
    return placerd(f"{command} --from -", stdin=stdin, status=status)


def objects(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def rows(result):
    return [" ".join(line.split()) for line in result.stdout.splitlines()]


def place(workload, **fields):
    return {"type": "workload.place", "workload": workload, **fields}

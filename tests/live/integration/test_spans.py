"""Spans, as a collector on loopback receives them."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from placerd.local.server import HOST
from tests.support.api import post
from tests.support.events import place

CALLER = "00f067aa0ba902b7"
BY_KAFKA, BY_HTTP, UNSAMPLED = (digit * 32 for digit in "123")


@pytest.fixture
def collector():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.append(
                (self.path, self.rfile.read(int(self.headers["Content-Length"])))
            )
            self.send_response(200)
            self.end_headers()

    with HTTPServer((HOST, 0), Receiver) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_requests_way_continues_its_trace_and_shows_no_data(cell, collector):
    cell.start_with_two_zones(otlp_endpoint=f"http://{HOST}:{collector.server_port}", token="t")
    [daemon] = cell.daemons
    for name, trace in [
        ("kafka", f"00-{BY_KAFKA}-{CALLER}-01"),
        ("unsampled", f"00-{UNSAMPLED}-{CALLER}-00"),
        ("garbled", "caf\xe9"),
    ]:
        cell.decide(place(name, data="hunter2"), headers={"traceparent": trace})
    event, trace = place("http", 999, data="hunter2"), f"00-{BY_HTTP}-{CALLER}-01"
    assert post(daemon.address, "/v1/events", event, "t", traceparent=trace)[0] == 200
    assert daemon.terminate() == 0

    traces = {}
    for path, body in collector.received:
        assert path == "/v1/traces" and b"hunter2" not in body
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            for span in resource.scope_spans[0].spans:
                traces.setdefault(span.trace_id.hex(), {})[span.name] = span
    assert sorted(t for t, spans in traces.items() if "decide" in spans) == [BY_KAFKA, BY_HTTP]
    posted = traces[BY_HTTP]["POST /v1/events"]
    assert posted.parent_span_id.hex() == CALLER
    for trace, parent, about in [
        (BY_KAFKA, CALLER, {"kafka", "placed"}),
        (BY_HTTP, posted.span_id.hex(), {"http", "rejected"}),
    ]:
        whole = traces[trace]["placerd decision"]
        assert whole.parent_span_id.hex() == parent
        assert about <= {each.value.string_value for each in whole.attributes}
        reached = whole.start_time_unix_nano
        for stage in map(traces[trace].get, ("queue", "decide", "commit", "publish")):
            assert (stage.parent_span_id, stage.start_time_unix_nano) == (whole.span_id, reached)
            reached = stage.end_time_unix_nano
        assert reached == whole.end_time_unix_nano > whole.start_time_unix_nano


def test_the_daemon_needs_the_extra_only_for_spans():
    program = """
import sys
sys.modules["opentelemetry"] = None
from placerd.service import Settings, serve
from placerd.service.telemetry.tracing import spans_for
print(spans_for(Settings()))
spans_for(Settings(otlp_endpoint="http://127.0.0.1:1"))
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.stdout == "None\n" and "needs the extra placerd[otel]" in ran.stderr

"""What the output topics say beyond a stored state, and what they can no longer say."""

from collections.abc import Iterable
from itertools import pairwise

from placerd.core.exchange import Output
from placerd.model.outputs.changes import joined
from placerd.model.times import read_time_ms
from placerd.model.values import Json
from placerd.recovery.errors import RecoveryError
from placerd_consumers.history import Span
from placerd_consumers.outputs import output_in


def time_of(output: Json) -> int:
    return read_time_ms(output["time"])


class Published:
    """Give `take` each partition's records in order. Repeats and strangers' records drop out."""

    def __init__(self, stored_seq: int, outbox: list[Output], spans: Iterable[Span]) -> None:
        self.stored_seq = stored_seq
        self.highest = 0
        self._outbox = outbox
        self._outbox_values = {each.seq: each.value for each in outbox if each.value}
        self._newer: dict[int, Json] = {}
        self._last_seqs: dict[tuple[str, bytes | None], int] = {
            (each.topic, each.key): 0 for each in outbox
        }
        self._buried: set[bytes] = set()
        self._spans = [span for span in spans if span.topic != "risks"]
        self._first_seqs: dict[int, int] = {}  # by partition of the decisions

    def take(self, span: Span, offset: int, key: bytes | None, value: bytes | None) -> None:
        if span.topic == "risks" and key:
            (self._buried.add if value is None else self._buried.discard)(key)
        if not (body := output_in(value)):
            return
        seq = body["seq"]
        if self._outbox_values.get(seq, value) != value:
            raise RecoveryError(
                f"Redis holds another output for seq {seq} than was published, so its state is "
                "from another history of this cell. Restore an earlier backup with --replace."
            )
        self.highest = max(self.highest, seq)
        if seq > self.stored_seq:
            self._newer.setdefault(seq, body)
        if seq > self._last_seqs.get((span.topic, key), seq):
            self._last_seqs[span.topic, key] = seq
        if span.topic == "decisions" and offset == span.first:
            self._first_seqs[span.partition] = seq

    @property
    def is_ahead(self) -> bool:
        """Records that have expired still prove that seq 1 was given out."""
        has_expired = any(span.first for span in self._spans)
        return max(self.highest, has_expired) > self.stored_seq

    def in_order(self) -> list[Json]:
        """A change of which a part is missing was applied by nobody, and is left out."""
        return joined(self._newer[seq] for seq in sorted(self._newer))

    @property
    def absent(self) -> int:
        """How many of the seqs between the stored state and the highest are on no topic."""
        return max(0, self.highest - self.stored_seq) - len(self._newer)

    def still_to_publish(self) -> list[Output]:
        """Sent again, an old risk would be the last of its key, and so outlive compaction."""
        return [each for each in self._outbox if each.seq > self._last_seqs[each.topic, each.key]]

    def buried_risks(self) -> list[str]:
        pending = {each.key for each in self.still_to_publish() if each.topic == "risks"}
        return sorted(key.decode(errors="replace") for key in self._buried - pending)

    @property
    def _are_decisions_gone(self) -> bool:
        spans = [span for span in self._spans if span.topic == "decisions"]
        return any(span.first for span in spans) and all(span.first == span.end for span in spans)

    def horizon_ms(self, now_ms: int) -> int | None:
        """The time up to which retention may have removed answers that the state lacks."""
        if self._are_decisions_gone:
            return now_ms
        cut_before = [
            self.highest if span.first == span.end else self._first_seqs.get(span.partition, 0)
            for span in self._spans
            if span.topic == "decisions" and span.first
        ]
        limit, seqs = max(cut_before, default=0), [self.stored_seq, *sorted(self._newer)]
        after_gaps = [seq for before, seq in pairwise(seqs) if before + 1 < seq <= limit]
        return time_of(self._newer[after_gaps[-1]]) if after_gaps else None

    def last_used_seq(self, now_ms: int) -> int:
        """A seq that no output was given above, even one that has expired."""
        known = max(self.highest, self.stored_seq)
        if self._are_decisions_gone:
            return max(known, now_ms * 1000)  # no cell has published a million outputs a second
        return known + sum(span.end for span in self._spans if span.first == span.end)

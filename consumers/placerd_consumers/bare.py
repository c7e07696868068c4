"""Has one aiokafka consumer hand over the records of its compiled reader as they are.

It would copy each into a Python object, which costs more than reading it did. This sets a private
attribute; if that is ever ignored, the copies have the same fields.
"""

from collections import OrderedDict
from typing import Any


class _Fetched(OrderedDict[Any, Any]):
    def __setitem__(self, partition: Any, result: Any) -> None:
        if records := getattr(result, "_partition_records", None):  # or it is an error
            records._consumer_record = _as_it_is
        super().__setitem__(partition, result)


def _as_it_is(partition: Any, record: Any) -> Any:
    return record


def keep_records_bare(consumer: Any) -> None:
    """Call it before the consumer is given its partitions."""
    consumer._fetcher._records = _Fetched()

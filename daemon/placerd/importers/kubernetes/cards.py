"""A node's NVIDIA cards, from the labels of feature discovery and of the clouds."""

from collections.abc import Mapping

from placerd.importers.kubernetes.fields import Note
from placerd.model import limits
from placerd.model.errors import shown
from placerd.model.values import Json

_AWS = ("karpenter.k8s.aws", "eks.amazonaws.com")
# In each, the first that a node has decides.
_MODEL = (
    "nvidia.com/gpu.product",
    "cloud.google.com/gke-accelerator",
    *(f"{prefix}/instance-gpu-name" for prefix in _AWS),
    "k8s.amazonaws.com/accelerator",
    "karpenter.azure.com/sku-gpu-name",
)
_MEBIBYTES = ("nvidia.com/gpu.memory", *(f"{prefix}/instance-gpu-memory" for prefix in _AWS))
_COUNT = ("nvidia.com/gpu.count", *(f"{prefix}/instance-gpu-count" for prefix in _AWS))
_SLICES = ("nvidia.com/gpu.replicas", "cloud.google.com/gke-max-shared-clients-per-gpu")


def cards_of(labels: Mapping[str, str], offered: int, note: Note) -> list[Json]:
    """As many healthy ones as it offers to pods. None if its labels add nothing to that count."""
    if not offered:
        return []
    model = next(filter(None, map(labels.get, _MODEL)), None)
    mebibytes, count, slices = (_number(labels, of, note) for of in (_MEBIBYTES, _COUNT, _SLICES))
    if slices > 1 or 0 < count < offered:
        note("that its GPUs are shared; each slice is a card here, of unknown memory")
        mebibytes = count = 0
    if not (model or mebibytes or count > offered):
        return []
    if max(count, offered) > limits.CARDS:
        note(f"the model and memory of its GPUs, as it has over {limits.CARDS}")
        return []
    described = {"model": model, "memory": mebibytes << 20}
    known = {field: value for field, value in described.items() if value}
    return [
        {"name": str(number), **known, **({} if number < offered else {"healthy": False})}
        for number in range(max(count, offered))
    ]


def _number(labels: Mapping[str, str], keys: tuple[str, ...], note: Note) -> int:
    for key in keys:
        if text := labels.get(key):
            if text.isdecimal() and len(text) < 9:
                return int(text)
            note(f"what {key} says of its GPUs, as {shown(text)} is not a plain number")
    return 0

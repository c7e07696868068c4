"""Reading NVIDIA cards through NVIDIA's own binding, which is the extra `gpu`."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

try:
    import pynvml
except ImportError:
    pynvml = None

PCI_DEVICES = Path("/sys/bus/pci/devices")


class NoBinding(Exception):
    """The binding, or the driver's library that it calls, is not installed."""


class DriverFault(Exception):
    pass


class Reading(NamedTuple):
    """What a card told before any fault."""

    name: str | None = None
    model: str | None = None
    memory: int | None = None
    fault: str | None = None


def read_cards() -> list[Reading]:
    """In the order of the bus. It lets go of the driver, as a card in use cannot be reset."""
    if pynvml is None:
        raise NoBinding("install the extra placerd[gpu]")
    try:
        pynvml.nvmlInit()
        try:
            return [*map(_read, range(pynvml.nvmlDeviceGetCount()))]
        finally:
            with suppress(pynvml.NVMLError):
                pynvml.nvmlShutdown()
    except pynvml.NVMLError_LibraryNotFound:
        raise NoBinding("NVIDIA's driver is not installed") from None
    except pynvml.NVMLError as error:
        raise DriverFault(str(error)) from None


def count_on_bus() -> int:
    """NVIDIA's display controllers, which Linux lists whether or not the driver works."""
    count = 0
    for vendor in PCI_DEVICES.glob("*/vendor"):
        with suppress(OSError):
            is_display = vendor.with_name("class").read_text().startswith("0x03")
            count += is_display and vendor.read_text().strip() == "0x10de"
    return count


def _read(index: int) -> Reading:
    found = Reading()
    try:
        card = pynvml.nvmlDeviceGetHandleByIndex(index)
        found = found._replace(name=pynvml.nvmlDeviceGetUUID(card))
        found = found._replace(model=pynvml.nvmlDeviceGetName(card) or None)
        memory = _if_supported(pynvml.nvmlDeviceGetMemoryInfo, card)
        found = found._replace(memory=(memory and memory.total) or None)
        return found._replace(fault=_fault_of(card))
    except pynvml.NVMLError as error:
        return found._replace(fault=str(error))


def _fault_of(card: object) -> str | None:
    since_reset = pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC
    if _if_supported(pynvml.nvmlDeviceGetTotalEccErrors, card, *since_reset):
        return "it has had an uncorrected memory error since its last reset"
    mode = _if_supported(pynvml.nvmlDeviceGetMigMode, card)
    if mode and mode[0] == pynvml.NVML_DEVICE_MIG_ENABLE:
        return "it is split by MIG, so it cannot be given out as a card"
    return None


def _if_supported(query: Callable[..., Any], *arguments: object) -> Any:
    """A card or a driver that lacks a feature is not at fault."""
    with suppress(pynvml.NVMLError_NotSupported, pynvml.NVMLError_FunctionNotFound):
        return query(*arguments)
    return None

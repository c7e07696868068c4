"""One file for each cause of unasked decisions. Each has a `RECONCILER`, and is found by that."""

from importlib import import_module
from pkgutil import iter_modules

from placerd.core.work.reconciler import Reconciler


def all_reconcilers() -> list[Reconciler]:
    return [import_module(f"{__name__}.{file.name}").RECONCILER for file in iter_modules(__path__)]

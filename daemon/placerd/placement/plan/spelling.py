"""Labels and names that a request and the nodes spell differently."""

from collections.abc import Iterator

from placerd.model.spec import Spec
from placerd.model.wording import listed, lookalikes
from placerd.state.fleet import Fleet


def warnings(fleet: Fleet, spec: Spec) -> list[str]:
    found = []
    for topology in (*spec.template.constraints.topologies, *filter(None, [spec.within])):
        if is_on_no_node(fleet, topology):
            near = similar_label(fleet, topology)
            advice = f"; did you mean {near}?" if near else ""
            found.append(f"no node has the label {topology}, so it makes no domains{advice}")
    if not spec.text.isascii() and (unlike := [*dict.fromkeys(_unlike_in_accents(fleet, spec))]):
        found.append(f"the accents of {listed(unlike)} are encoded differently on some nodes")
    return found and [*dict.fromkeys(found)]


def is_on_no_node(fleet: Fleet, topology: str) -> bool:
    """Asked of most requests, so the first node usually settles it."""
    if not fleet.nodes or fleet.nodes[0].domain(topology) is not None:
        return False
    return not fleet.label(topology).codes().any()


def similar_label(fleet: Fleet, key: str) -> str | None:
    """One of the first node by name that differs only in its prefix, letter case or accents."""
    endings = {_ending(form) for form in (key, *lookalikes(key))}
    labels = fleet.nodes[fleet.name_order().argmin()].labels
    return max((label for label in labels if _ending(label) in endings), default=None)


def _ending(key: str) -> str:
    return key.rpartition("/")[2].lower()


def _unlike_in_accents(fleet: Fleet, spec: Spec) -> Iterator[str]:
    """What would select or exclude some node, were it not for that."""
    tests = (test for entry in spec.template.node_affinity for test in entry.match)
    asked = [(test.key, test.values) for test in tests if test.key]
    for key, values in (*((key, (value,)) for key, value in spec.selector), *asked):
        if any(fleet.label(form).codes().any() for form in lookalikes(key)):
            yield key
        forms = {form: value for value in values for form in lookalikes(value)}
        for form, value in forms.items():
            if fleet.label(key).among([form], fleet.all).any():
                yield f"{key}={value}"
    yield from (
        name for name in spec.exclude if not fleet.by_name.keys().isdisjoint(lookalikes(name))
    )

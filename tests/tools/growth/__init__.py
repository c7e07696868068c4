"""`make growth`: what each kind of event costs at its usual size, and at ten times that."""

from tests.tools.growth import sharing  # noqa: F401 (it registers its scenarios)

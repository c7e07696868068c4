from tests.integration.conftest import cell

__all__ = ["cell"]

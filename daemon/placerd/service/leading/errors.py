"""Why a term ends, or cannot begin."""


class TermOver(Exception):
    """Nothing is broken, but leading must start afresh, here or elsewhere."""


class StateLost(Exception):
    """Neither Redis nor the copy knows all that was published, so deciding could book twice."""


class MissingRights(Exception):
    """This daemon could not keep the copy, or heal from it."""

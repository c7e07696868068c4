"""Queries about the chosen cell that count nothing twice."""


def series(name: str, *matchers: str) -> str:
    selector = ", ".join(('cell="$cell"', *matchers))
    return f"placerd_{name}{{{selector}}}"


def gauge(name: str, *matchers: str, by: str = "") -> str:
    """Takes the maximum, since during a takeover two daemons' samples can both be current."""
    return _aggregate("max", series(name, *matchers), by)


def rate(name: str, *matchers: str, by: str = "") -> str:
    """Takes the sum, since each daemon counts only its own work."""
    return _aggregate("sum", f"rate({series(name, *matchers)}[$__rate_interval])", by)


def increase(name: str, *matchers: str) -> str:
    return f"sum(increase({series(name, *matchers)}[$__range]))"


def quantile(share: float, histogram: str) -> str:
    return f"histogram_quantile({share}, {rate(f'{histogram}_bucket', by='le')})"


def percentiles(histogram: str) -> dict[str, str]:
    return {f"p{each}": quantile(each / 100, histogram) for each in (50, 95, 99)}


def _aggregate(operator: str, inner: str, by: str) -> str:
    return f"{operator} by ({by}) ({inner})" if by else f"{operator}({inner})"

"""Settings of HTTP requests."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HttpConfig:
    """The user agent, timeout and retry policy of HTTP requests."""

    user_agent: str
    timeout: float
    retries: int
    backoff: float
    """Seconds before the first retry. The delay doubles with each further retry."""
    fail_fast: bool = False
    """Whether to use a short timeout and few retries on an unresponsive host."""

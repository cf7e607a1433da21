"""A source's automation and drift settings. None of them changes a result."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from corpus_assets.settings import Off, OneOrMany, Settings, Share

_CRON_ALIASES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


def _validate_cron(expression: str) -> str:
    from cronsim import CronSim, CronSimError

    fields = _CRON_ALIASES.get(expression, expression).lower().split()
    hint = "write minute, hour, day, month and weekday, such as `0 3 * * *`"
    # Dagster lacks the days `LW` and the weekdays `5L`, and one bad schedule would fail all definitions.
    if len(fields) != 5 or "w" in fields[2] or "l" in fields[4]:
        raise ValueError(hint)
    try:
        next(CronSim(" ".join(fields), datetime(2000, 1, 1)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"{str(error).lower() or 'it matches no date'}; {hint}") from None
    return " ".join(fields)


def _validate_time_zone(name: str) -> str:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError("unknown time zone; write a name such as `Asia/Shanghai`") from None
    return name


class AutomationSettings(Settings):
    schedule: Annotated[Annotated[str, AfterValidator(_validate_cron)] | None, Off] = None
    """A cron expression: when to backfill every snapshot that is missing or stale."""
    timezone: Annotated[str, AfterValidator(_validate_time_zone)] = "UTC"
    """The schedule's time zone."""
    watch: bool = False
    """Whether snapshots run as soon as their files have stopped changing."""
    settle_seconds: float = Field(default=300, ge=0)
    """How long a snapshot's files must stay the same before it runs."""
    poll_seconds: int | None = Field(default=None, ge=1)
    """The sensor's polling interval: by default a minute, or an hour for a publisher's server."""
    retries: int = Field(default=5, ge=0, le=20)
    """How often a failed run is repeated while files and settings stay the same."""
    retry_seconds: float = Field(default=300, ge=0)
    """The wait before the first retry. Each later one waits four times as long, up to a day."""
    examples: int = Field(default=5, ge=0, le=20)
    """How many dropped documents each stage quotes in Dagster."""

    @property
    def enabled(self) -> bool:
        return self.watch or self.schedule is not None


class DriftSettings(Settings):
    window: int = Field(default=6, ge=1, le=50)
    """How many earlier snapshots to compare with."""
    change: Share = 0.05
    """A rate has moved if it differs by this much: 0.05 is five percentage points."""
    ratio: Annotated[Annotated[float, Field(gt=1)] | None, Off] = 3
    """It has also moved if it has grown or shrunk by this factor, and by at least one point."""
    block: bool = False
    """Whether a snapshot that has drifted blocks releases, instead of warning."""
    accept: Annotated[tuple[str, ...], OneOrMany] = ()
    """Snapshots whose drift has been reviewed. They pass, and later ones are compared with nothing older."""

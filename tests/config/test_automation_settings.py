import random

import dagster as dg
import pytest
from pydantic import ValidationError

from corpus_assets.pipeline.source_settings import AutomationSettings
from corpus_assets.resources.errors import UsageError
from tests.support import make_test_project


@pytest.mark.parametrize(
    "keys",
    [{"schedule": cron} for cron in ("daily", "61 * * * *", "* * * * * *", "0 0 30 2 *")] + [{"timezone": "Mars/Base"}],
)
def test_invalid_schedule_is_rejected_at_load(tmp_path, keys):
    with pytest.raises(UsageError, match=f"automation.{next(iter(keys))}"):
        make_test_project(tmp_path, automation=keys)


def test_source_disables_global_schedule(tmp_path):
    project = make_test_project(tmp_path, {"automation": {"schedule": "off"}}, automation={"schedule": "@daily"})
    assert not project.sources["notes"].automation.enabled


def test_dagster_accepts_every_valid_schedule():
    rng, accepted_count = random.Random(0), 0
    parts = [
        "0",
        "1",
        "2",
        "7",
        "12",
        "30",
        "31",
        "*/5",
        "1-5",
        "1,3",
        "1-5/2",
        "3/2",
        "5-1",
        "L",
        "LW",
        "5L",
        "MON",
        "mon-fri",
        "sat-sun",
        "feb",
        "1#2",
        "*,2",
        "1,L",
        "?",
    ]
    for _ in range(3000):
        try:
            cron = AutomationSettings(schedule=" ".join(rng.choice([*parts, *"*" * 20]) for _ in range(5))).schedule
        except ValidationError:
            continue
        accepted_count += dg.ScheduleDefinition(name="any", job_name="any", cron_schedule=cron).cron_schedule == cron
    assert accepted_count > 200

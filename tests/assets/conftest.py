import shutil

import dagster as dg
import pytest

from corpus_assets.assets.history import buffer_history
from corpus_assets.config.scaffold import prepare_dagster_home


@pytest.fixture(scope="session")
def blank_home(tmp_path_factory):
    """An empty Dagster home. Copying its databases is faster than creating them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DAGSTER_HOME", raising=False)
        home = prepare_dagster_home(tmp_path_factory.mktemp("blank"))
    with buffer_history(), dg.DagsterInstance.from_config(str(home)) as instance:
        instance.get_runs(), instance.all_asset_keys(), instance.all_instigator_state()
    return home


@pytest.fixture
def instance(tmp_path, blank_home):
    """The instance of a project in `tmp_path`."""
    home = shutil.copytree(blank_home, tmp_path / ".dagster")
    with buffer_history(), dg.DagsterInstance.from_config(str(home)) as opened:
        yield opened

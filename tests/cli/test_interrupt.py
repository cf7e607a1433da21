import os
import signal
import subprocess
import sys

import dagster as dg
import psutil
import pytest

from tests.support import generate_random_words, make_test_project, write_rows


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_terminates_run_and_workers(tmp_path, number):
    write_rows(tmp_path / "in/a.jsonl", ["".join(generate_random_words(seed, 60)) for seed in range(100)] * 500)
    make_test_project(tmp_path)
    command = [sys.executable, "-m", "corpus_assets", "run", "--workers", "2"]
    with psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True) as run:
        assert any("extract" in line for line in run.stderr)
        children = run.children()
        (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)  # a terminal signals the whole group
        stderr = run.communicate(timeout=60)[1]
    assert (run.returncode, stderr) == (130, "")
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, timeout=3)[1])
    with dg.DagsterInstance.from_config(str(tmp_path / ".dagster")) as instance:
        assert [record.is_finished for record in instance.get_runs()] == [True]

import logging

import pytest

from corpus_assets.resources.compute.local_executor import LocalExecutor
from corpus_assets.resources.compute.worker_logging import MAX_RECORDS_PER_TASK
from tests import faults

DOCUMENT = "a sentence from a document"


@pytest.fixture(scope="module")
def executor():
    with LocalExecutor(1) as executor:
        yield executor


@pytest.fixture(autouse=True)
def capture_info(caplog):
    caplog.set_level(logging.INFO, "corpus_assets")


def test_worker_records_reach_driver_once_with_level_and_task(executor, caplog):
    executor.map(faults.log_lines, [["第一\nline"], [], ["second"]])
    assert [(record.name, record.levelno) for record in caplog.records] == [("corpus_assets.test", logging.WARNING)] * 2
    first, second = caplog.messages
    assert first.startswith("task 1 of 3 on ") and first.endswith(": 第一\nline")
    assert second.startswith("task 3 of 3 on ")


def test_record_count_is_limited_per_task(executor, caplog):
    executor.map(faults.log_lines, [["line"] * (MAX_RECORDS_PER_TASK + 7)])
    assert len(caplog.records) == MAX_RECORDS_PER_TASK + 1
    assert caplog.messages[0].endswith("7 records omitted")


def test_task_failure_logs_traceback_without_exception_message(executor, caplog):
    with pytest.raises(RuntimeError, match=DOCUMENT):
        executor.map(faults.raise_chained_error, [DOCUMENT])
    assert all(part in caplog.text for part in ("in raise_chained_error", "ValueError", "RuntimeError"))
    assert DOCUMENT not in caplog.text


def test_crash_and_timeout_log_stack_and_print_nothing(caplog, capfd):
    with LocalExecutor(1) as executor:
        assert executor.map(faults.uppercase_guarded, [["crash", "hang"]]) == [["crashed", "timed_out"]]
    assert [message.split("process ")[1].partition(".\n")[0] for message in caplog.messages] == [
        "crashed in guarded call 0; retrying the task",
        "crashed in guarded call 0; retrying the task without that call",
        "timed out in guarded call 1; retrying the task",
        "timed out in guarded call 1; retrying the task without that call",
    ]
    assert all("in uppercase_or_fail" in message for message in caplog.messages)
    assert {record.levelno for record in caplog.records} == {logging.INFO}
    assert capfd.readouterr().err == ""


def test_records_survive_worker_kill(executor, caplog, tmp_path):
    executor.map(faults.kill_worker_once, [tmp_path / "marker"])
    before_kill, crash = caplog.messages
    assert before_kill.endswith("about to be killed") and "SIGKILL" in crash

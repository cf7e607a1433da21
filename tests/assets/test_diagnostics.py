"""Errors, log records and file names on their way into Dagster's history."""

import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from corpus_assets.assets.diagnostics import format_check_description
from corpus_assets.assets.launcher import DagsterLauncher
from corpus_assets.pipeline.context import RunContext
from corpus_assets.resources.errors import CorpusError
from tests.support import ONLY_DEDUP, InProcessExecutor, make_test_project, write_rows

EMAIL = "ana.lind@fastmail.com"


class FailingExecutor(InProcessExecutor):
    def map(self, *_, **__):
        logging.getLogger("corpus_assets.resources.compute").info("worker 3 is reading %s.jsonl", EMAIL)
        try:
            raise KeyError(EMAIL)
        except KeyError as error:
            raise ValueError(f"no record for {EMAIL}") from error


def test_log_records_and_unexpected_error_reach_history_redacted(tmp_path, instance):
    write_rows(tmp_path / "in/rows.jsonl", ["a document"])
    project = make_test_project(tmp_path, stages=ONLY_DEDUP)
    source = project.sources["notes"]
    launcher = DagsterLauncher(project, RunContext(project.store, FailingExecutor()), instance)
    with pytest.raises(CorpusError, match=r"^default: ValueError: no record for \[EMAIL\] \(`corpus ui` shows run"):
        launcher.materialize_snapshot(source, "default", source.stage_names)
    run_log = "\n".join(event.user_message for event in instance.all_logs(instance.get_runs()[0].run_id))
    assert "corpus_assets.resources.compute: worker 3 is reading [EMAIL]" in run_log
    assert "KeyError: '[EMAIL]'" in run_log and "in map" in run_log
    assert not [file for file in (tmp_path / ".dagster").rglob("*.db*") if b"ana.lind" in file.read_bytes()]
    logger = logging.getLogger("corpus_assets")
    assert (logger.handlers, logger.level) == ([], logging.NOTSET)


MARKDOWN_PIECES = [*"`*_~[]()<>!\\&#|- \n", "``", "a", "<b>", "![a](//x.test)", "www.x.test", "https://x.test", "&lt;"]


@given(st.lists(st.sampled_from(MARKDOWN_PIECES), max_size=12).map("".join))
def test_check_description_renders_file_name_as_text(file_name):
    description = format_check_description(f"1 file failed: {file_name}.jsonl")
    opening, inline, _ = MarkdownIt().enable("strikethrough").parse(description)
    assert opening.type == "paragraph_open"
    assert {token.type for token in inline.children} <= {"text", "code_inline"}
    assert not any("x.test" in token.content for token in inline.children if token.type == "text")


def test_check_description_keeps_plain_message_unchanged():
    message = "rules/too_short rose from 0.0% to 50.0% (1 of 2). Run `corpus run notes`."
    assert format_check_description(message) == message

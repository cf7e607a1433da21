from contextlib import chdir, nullcontext

import pytest
from typer.testing import CliRunner

from corpus_assets.cli.main import app
from corpus_assets.config.project import Project
from corpus_assets.resources.errors import CorpusError, UsageError


@pytest.fixture
def invoke_corpus(executor, monkeypatch):
    """Like `run_corpus_cli`, but in this process and with the shared workers, which saves seconds of start-up."""
    monkeypatch.setattr(Project, "open_executor", lambda *_: nullcontext(executor))
    for attribute in ("label", "progress"):
        monkeypatch.setattr(executor, attribute, getattr(executor, attribute))  # restored after the test

    def invoke(directory, *arguments, status=0):
        with chdir(directory):
            result = CliRunner().invoke(app, list(map(str, arguments)))
        if result.exception and not isinstance(result.exception, CorpusError | SystemExit):
            raise result.exception
        output = f"{result.output}{result.exception or ''}"
        assert (2 if isinstance(result.exception, UsageError) else result.exit_code) == status, output
        return output

    return invoke

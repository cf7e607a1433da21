"""The set-up that every sensor and schedule evaluation shares."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import dagster as dg

from corpus_assets.assets.automation.request_limits import limit_tick_requests
from corpus_assets.assets.automation.retry_policy import RunDeferred
from corpus_assets.assets.diagnostics import convert_errors
from corpus_assets.assets.namespace import Namespace
from corpus_assets.config.project import Project, load_project
from corpus_assets.pipeline.trained_model import find_trained_models
from corpus_assets.resources.errors import CorpusError
from corpus_assets.stages.pii.messages import redact_message
from corpus_assets.store.layout import Store

SCAN_TIMEOUT_SECONDS = 25
MAX_SKIP_MESSAGES = 10


@dataclass
class Tick:
    """One evaluation of a sensor or a schedule. `store` is that of the `storage` resource."""

    instance: dg.DagsterInstance
    namespace: Namespace
    defined_project: Project
    store: Store
    deadline: float = field(default_factory=lambda: time.monotonic() + SCAN_TIMEOUT_SECONDS)
    skip_messages: list[str] = field(default_factory=list)

    def reload_project(self) -> Project:
        """Load the config again, as each run does, so that both agree on what is stale, and bind it to `store`."""
        project = load_project(self.defined_project.file)
        if _get_graph_signature(project) != _get_graph_signature(self.defined_project):
            raise RunDeferred("the config's sources, stages or store have changed; reload the definitions")
        return project.with_store(self.store)

    @contextmanager
    def collect_skip_message(self, subject: str) -> Iterator[None]:
        """Record a deferral or an error of the block under `subject`, so that it blocks no other snapshot."""
        try:
            yield
        except (RunDeferred, CorpusError, OSError) as error:
            message = str(error) if str(error).startswith(subject) else f"{subject}: {error}"
            self.skip_messages.append(redact_message(message))

    def build_skip_reason(self, default_message: str) -> dg.SkipReason:
        lines = self.skip_messages[:MAX_SKIP_MESSAGES]
        if omitted_count := len(self.skip_messages) - len(lines):
            lines.append(f"And {omitted_count} more.")
        return dg.SkipReason("\n".join(lines) or default_message)


@contextmanager
def open_tick(
    context: dg.SensorEvaluationContext | dg.ScheduleEvaluationContext, project: Project, namespace: Namespace
) -> Iterator[Tick]:
    """Yield the tick of `context`. Within the block, requests have a deadline and errors are redacted."""
    run_context = namespace.build_run_context(context.resources)
    with convert_errors(context.log), limit_tick_requests(context.instance), run_context.models.activate():
        yield Tick(context.instance, namespace, project, run_context.store)


def _get_graph_signature(project: Project) -> object:
    return project.store, {
        name: (source.stage_names, [model.name for model in find_trained_models(source, project.sources).values()])
        for name, source in project.sources.items()
    }

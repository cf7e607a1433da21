"""The job that reruns the stale stages of all snapshots."""

from contextlib import nullcontext

import dagster as dg

from corpus_assets.assets.example_erasure import erase_examples
from corpus_assets.assets.launcher import DagsterLauncher
from corpus_assets.assets.namespace import REFRESH_JOB, Namespace
from corpus_assets.assets.sources import ExtractionConfig
from corpus_assets.assets.step import open_step
from corpus_assets.config.project import Project
from corpus_assets.operations.session import Reporter, Session


def build_refresh_job(project: Project, namespace: Namespace) -> dg.JobDefinition:
    """Build the job that executes one in-process child run for each stale snapshot: a run has one partition."""

    @dg.op(name=namespace.qualify_name("refresh_snapshots"), required_resource_keys=namespace.resource_keys)
    def refresh_snapshots(context: dg.OpExecutionContext, config: ExtractionConfig) -> None:
        with open_step(context, project, namespace) as (run_project, run_context):
            launcher = nullcontext(DagsterLauncher(run_project, run_context, context.instance, namespace))
            with Session(run_project, run_context, lambda *_: launcher, erase_examples, Reporter()) as session:
                session.refresh_stale(config.redo_extraction)
                if not session.has_worked:
                    context.log.info("No snapshot was run.")

    @dg.job(
        name=namespace.qualify_name(REFRESH_JOB),
        description="Reruns the stale stages of every stored snapshot. Starts no new snapshot and builds no release.",
        executor_def=dg.in_process_executor,
    )
    def refresh_stale() -> None:
        refresh_snapshots()

    return refresh_stale

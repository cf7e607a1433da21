"""Lists and deletes a source's dynamic partitions, also after the source has left the config."""

from collections.abc import Collection

from dagster import DagsterInstance

from corpus_assets.assets.example_erasure import list_dagster_homes
from corpus_assets.assets.namespace import STANDALONE
from corpus_assets.config.project import Project


def list_partitions(project: Project, source_name: str) -> set[str]:
    snapshots: set[str] = set()
    for home in list_dagster_homes(project):
        with DagsterInstance.from_config(str(home)) as instance:
            snapshots.update(instance.get_dynamic_partitions(STANDALONE.get_partitions_name(source_name)))
    return snapshots


def delete_partitions(project: Project, names: Collection[str]) -> None:
    """Delete the partition of each `SOURCE/SNAPSHOT` in `names`, if it exists."""
    for home in list_dagster_homes(project):
        with DagsterInstance.from_config(str(home)) as instance:
            for name in names:
                source_name, _, snapshot = name.partition("/")
                instance.delete_dynamic_partition(STANDALONE.get_partitions_name(source_name), snapshot)

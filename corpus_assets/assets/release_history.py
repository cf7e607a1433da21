"""Reads the locations of built releases from Dagster's history."""

from corpus_assets.assets.example_erasure import list_dagster_homes
from corpus_assets.config.project import Project

_PAGE_SIZE = 1000


def list_release_builds(project: Project) -> list[tuple[str, str]]:
    """Return the name and location of each release that has a `release/datacard` materialization."""
    builds = set()
    for home in list_dagster_homes(project):
        from dagster import AssetKey, DagsterInstance

        with DagsterInstance.from_config(str(home)) as instance:
            cursor, has_more = None, True
            while has_more:
                page = instance.fetch_materializations(AssetKey(["release", "datacard"]), _PAGE_SIZE, cursor)
                cursor, has_more = page.cursor, page.has_more
                for event in (record.asset_materialization for record in page.records):
                    if event and event.partition and (location := event.metadata.get("folder")):
                        builds.add((event.partition, str(location.value)))
    return sorted(builds)

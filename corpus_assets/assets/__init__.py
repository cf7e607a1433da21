"""The Dagster layer: asset factories, checks, jobs, sensors and the component."""

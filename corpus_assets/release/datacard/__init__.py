"""The `datacard` step: the README.md of a release."""

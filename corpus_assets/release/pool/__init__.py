"""The `pool` step: selection, cross-snapshot dedup, decontamination and the validation split."""

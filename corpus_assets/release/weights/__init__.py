"""The `weights` step: domain weights and the sampling plan."""

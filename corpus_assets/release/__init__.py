"""Release building: from cleaned snapshots to an immutable training set."""

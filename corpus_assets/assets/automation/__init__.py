"""Schedules and sensors: snapshot discovery, run requests, retries and dead-run detection."""

"""Resolving, fingerprinting and loading models."""

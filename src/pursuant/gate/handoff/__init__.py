"""Checkpoints at the gate: restoring one, guarding calls by it, and exporting a case."""

"""A project's policy: loading it, checking it and deciding calls by it."""

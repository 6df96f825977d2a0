"""Adapters: each reads a project's sources and gives the checker its `SourceFacts`."""

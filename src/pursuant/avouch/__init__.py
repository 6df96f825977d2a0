"""Avouch v1: an ontology whose every claim cites its source."""

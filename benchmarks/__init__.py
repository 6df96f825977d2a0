"""Pursuant beside its peers, on the same work. Run `make bench`."""

"""Fact sources and target systems: SQL, HTTP, Stripe, and a sandbox that stands in for it."""

"""The gate between AI agents and the tools that move money."""

"""The HTTP API."""

from __future__ import annotations

from fastapi import FastAPI


def mount(app: FastAPI) -> None:
    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

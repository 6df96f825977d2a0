"""The server itself: its health, its metrics, its document, and who it takes you for."""

from __future__ import annotations

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse

from pursuant.server.access import READ_METRICS
from pursuant.server.api import shapes
from pursuant.server.api.route import Caller, briefly, guarded_router, reply

router, unguarded = guarded_router("server", ""), APIRouter(tags=["server"])


@unguarded.get("/health", response_model=shapes.Health, openapi_extra={"security": []})
async def health(request: Request) -> Response:
    """200 if the ledger and the policy can be used, and 503 if not. It needs no token."""
    await briefly(request, request.app.state.hosted.gate._versions.current)  # it reads both
    return reply({"status": "ok"})


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request, access: Caller) -> Response:
    """In Prometheus's text format. Needs `metrics:read`."""
    access.require(READ_METRICS, "read metrics")
    return Response(request.app.state.metrics.text(), media_type="text/plain; version=0.0.4")


@router.get("/v1/token", response_model=shapes.Token)
async def get_token(access: Caller) -> Response:
    """The actor, keys and scope of the token that you sent."""
    whole = access.token.to_dict()
    return reply({name: whole[name] for name in shapes.Token.model_fields})


@router.get("/v1/openapi.json", response_model=dict[str, Any])
def get_openapi(request: Request) -> Response:
    """This document."""
    return reply(request.app.openapi())

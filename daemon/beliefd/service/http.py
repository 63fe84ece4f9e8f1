"""Metrics, health checks and the asset API."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from beliefd.service.link import Link
from beliefd.service.pipeline import Pipeline


def application(pipelines: Mapping[str, Pipeline], link: Link, registry: CollectorRegistry) -> web.Application:
    routes = web.RouteTableDef()

    @routes.get("/metrics")
    async def metrics(request: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    @routes.get("/healthz")
    async def healthz(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    @routes.get("/readyz")
    async def readyz(request: web.Request) -> web.Response:
        if link.ready.is_set():
            return web.Response(text="ready\n")
        return web.Response(status=503, text=f"broker: {link.problem}\n")

    @routes.get("/api/monitors")
    async def monitors(request: web.Request) -> web.Response:
        return web.json_response(list(pipelines))

    @routes.get("/api/monitors/{monitor:[^/]+}/assets")
    @routes.get("/api/monitors/{monitor:[^/]+}/{what:assets|advice}/{asset:.+}")
    async def assets(request: web.Request) -> web.Response:
        pipeline, path = pipelines.get(request.match_info["monitor"]), request.match_info
        if pipeline is None:
            return web.json_response({"error": "no such monitor"}, status=404)
        if "asset" not in path:
            return web.json_response(pipeline.monitor.assets.names)
        what, outbox = "report" if path["what"] == "assets" else "advice", pipeline.outbox
        body = outbox.latest_report(path["asset"]) if what == "report" else outbox.explained_advice(path["asset"])
        if body is None:
            return web.json_response({"error": f"no {what} on that asset"}, status=404)
        return web.Response(body=body, content_type="application/json")

    found = web.Application()
    found.add_routes(routes)
    return found


@asynccontextmanager
async def serving(app: web.Application, host: str, port: int) -> AsyncIterator[str]:
    """Gives the address that it serves on."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        site = web.TCPSite(runner, host, port)
        try:
            await site.start()
        except OSError as error:
            raise OSError(
                f'cannot serve HTTP on {host}:{port} ({error.strerror}). Choose another port with "http"'
            ) from None
        yield site.name
    finally:
        await runner.cleanup()

"""Mounts the pages and the API."""

from aiohttp import web

from bot.service import Service

SERVICE = web.AppKey("service", Service)


def add_routes(app: web.Application, service: Service) -> None:
    app[SERVICE] = service

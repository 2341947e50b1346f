"""Calling the servers that an admin has named: form servers and webhooks' receivers."""

import asyncio
import logging
import ssl
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import httpx
from pydantic import AfterValidator

from app.common.fields import Text
from app.common.problems import Refusal

# It logs each address whole, and an address may hold a token.
logging.getLogger("httpx").setLevel(logging.WARNING)

_HEADERS = {"User-Agent": "fieldcheck", "Accept-Encoding": "identity"}


class RemoteFault(Refusal):
    """Another server failed us. The message never quotes an address's secrets or the server's answer."""

    status = 424


@dataclass(frozen=True)
class Answer:
    status: int
    headers: httpx.Headers
    body: bytes

    @property
    def location(self) -> str | None:
        return self.headers.get("location") if 300 <= self.status < 400 else None

    def __str__(self) -> str:
        return f"{self.status} {httpx.codes.get_reason_phrase(self.status)}".strip()


def read_address(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
        is_host = url.host and "%" not in url.host  # httpx escapes what a host cannot hold
        if url.scheme in ("http", "https") and is_host and 0 < (url.port or 80) < 65_536:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise ValueError("must be an address that starts with https:// or http://")


Address = Annotated[Text, AfterValidator(lambda text: str(read_address(text)))]


def origin_of(address: str | httpx.URL) -> str:
    """Scheme, host and port: whom credentials belong to, and all of an address that is safe to show."""
    url = httpx.URL(address)
    return f"{url.scheme}://{url.netloc.decode()}"


async def call(method: str, url: str | httpx.URL, seconds: float, limit: int = 0, **request: Any) -> Answer:
    """One request, which follows no redirect and keeps no cookie.

    `seconds` bounds the whole of it, however slowly the answer drips. With no `limit` in bytes, the
    body is not read.
    """
    try:
        async with (
            asyncio.timeout(seconds),
            httpx.AsyncClient(headers=_HEADERS, verify=_trust(), timeout=None) as client,
            client.stream(method, url, **request) as response,
        ):
            body = bytearray()
            if limit and response.is_success:
                async for chunk in response.aiter_raw():
                    body += chunk
                    if len(body) > limit:
                        raise RemoteFault(f"{origin_of(url)} sent more than the limit of {limit >> 20} MiB.")
            return Answer(response.status_code, response.headers, bytes(body))
    except TimeoutError:
        cause = f"did not answer within {seconds:g} seconds"
    except httpx.ConnectError as error:
        cause = f"could not be reached ({error})"
    except (httpx.HTTPError, httpx.InvalidURL, ValueError):
        cause = "broke off the call, or did not answer in HTTP"
    raise RemoteFault(f"{origin_of(url)} {cause}.")


@cache
def _trust() -> ssl.SSLContext:
    """Loading the certificates takes longer than most calls."""
    return httpx.create_ssl_context()

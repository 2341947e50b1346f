"""What happens to every request, outside everything else."""

from fastapi import FastAPI
from starlette.types import Message, Receive, Scope, Send

from app.api.errors import problem, too_large
from app.problems import Refusal


class GatedApp(FastAPI):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await super().__call__(scope, receive, send)
        if b"%00" in scope["raw_path"] or b"%00" in scope["query_string"]:
            return await problem(Refusal("The address holds a NUL character."))(scope, receive, send)
        # Decoded, the `/` in an id could not be told from the ones between the path's parts.
        scope["path"] = scope["raw_path"].decode(errors="replace")
        replaced = False

        async def answer(message: Message) -> None:
            nonlocal replaced
            # Starlette refuses a body that is too large in plain text.
            if (
                message.get("status") == 413
                and (b"content-type", b"text/plain; charset=utf-8") in message["headers"]
            ):
                replaced = True
                await problem(too_large(scope))(scope, receive, send)
            elif not replaced:
                await send(message)

        await super().__call__(scope, receive, answer)

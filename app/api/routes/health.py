from fastapi import APIRouter
from starlette.concurrency import run_in_threadpool

from app.api.callers import Db
from app.api.errors import PROBLEM_RESPONSES
from app.core.programs import service as programs

router = APIRouter(tags=["Operation"], responses=PROBLEM_RESPONSES)


@router.get("/health")
async def health(database: Db, ready: bool = False) -> dict[str, str]:
    """Whether the process is alive. With `ready`, also whether it can reach its database."""

    def reach() -> None:
        with database.read() as connection:
            programs.find(connection)

    if ready:
        await run_in_threadpool(reach)
    return {"status": "ok"}

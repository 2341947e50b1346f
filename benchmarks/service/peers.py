"""FastAPI handlers that `/score` is measured against.

Run as `python -m benchmarks.service.peers NAME PORT DATABASE_URL`.
"""

import sys

import sqlalchemy as sa
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from sqlalchemy import orm

from app.storage.database import Database


class Body(BaseModel):
    observer: str
    value: float


class Base(orm.DeclarativeBase):
    pass


class Stored(Base):
    __tablename__ = "plain"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    observer: orm.Mapped[str]
    value: orm.Mapped[float]


def empty(port, url):
    app = FastAPI()

    @app.post("/score")
    async def score(body: Body):
        return {}

    serve(app, port)


def plain(port, url):
    """A sync handler and one ORM commit a request, as durable as ours. No key, and no score."""
    engine = sa.create_engine(Database(url).url)
    if engine.name == "sqlite":
        pragmas = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA busy_timeout=30000"
        sa.event.listen(engine, "connect", lambda driver, _: driver.executescript(pragmas))
    Base.metadata.create_all(engine)
    app = FastAPI()

    @app.post("/score")
    def score(body: Body):
        with orm.Session(engine, expire_on_commit=False) as session:
            session.add(row := Stored(observer=body.observer, value=body.value))
            session.commit()
        return {"id": row.id}

    serve(app, port)


def serve(app, port):
    app.get("/health")(lambda: {})
    uvicorn.run(app, port=port, access_log=False, log_level="warning")


if __name__ == "__main__":
    {"empty": empty, "plain": plain}[sys.argv[1]](int(sys.argv[2]), sys.argv[3])

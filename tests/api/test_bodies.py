import asyncio

import pytest
from starlette.exceptions import HTTPException

from app.api import bodies
from app.api.bodies import Body, Room
from app.common import limits
from app.core.access.service import Key

LARGE = b" " * (limits.LARGE_BODY_BYTES + 1)


def sending(content, more=False, pause=0):
    async def receive():
        await asyncio.sleep(pause)
        return {"type": "http.request", "body": content, "more_body": more}

    return receive


async def status_of(body):
    with pytest.raises(HTTPException) as refusal:
        for _ in range(10_000):
            await body.receive()
    return refusal.value.status_code


@pytest.mark.parametrize("pause", [60, 0.01], ids=["stalls", "trickles"])
def test_a_body_that_comes_too_slowly_is_refused(monkeypatch, pause):
    monkeypatch.setattr(limits, "BODY_PAUSE_SECONDS", 1)

    async def run():
        room = Room()
        watching = asyncio.create_task(room.watch())
        assert await status_of(Body({}, sending(b" ", more=True, pause=pause), room)) == 408
        assert not room.awaited and not watching.done()

    asyncio.run(run())


def test_large_bodies_take_turns_and_small_ones_need_none(monkeypatch):
    monkeypatch.setattr(bodies, "TURN_SECONDS", 0.01)

    async def run():
        room = Room()
        at_work = [Body({}, sending(LARGE), room) for _ in range(limits.LARGE_BODIES_AT_WORK)]
        for body in at_work:
            await body.receive()
        late, later = Body({}, sending(LARGE), room), Body({}, sending(LARGE), room)
        assert await status_of(late) == 503
        assert (await Body({}, sending(b"{}"), room).receive())["body"] == b"{}"
        at_work.pop().release()
        assert (await later.receive())["body"] == LARGE
        for body in (*at_work, late, later):
            body.release()
        assert room.taken == 0

    asyncio.run(run())


def test_one_programs_large_bodies_leave_turns_for_the_others(monkeypatch):
    monkeypatch.setattr(bodies, "TURN_SECONDS", 0.01)

    async def run():
        room = Room()
        *busy, over, other = (
            Body({"key": Key(1, "submitter", "", id, None)}, sending(LARGE), room) for id in (1, 1, 1, 2)
        )
        for body in busy:
            await body.receive()
        assert await status_of(over) == 503 and (await other.receive())["body"] == LARGE

    asyncio.run(run())


def test_large_bodies_are_refused_while_the_others_fill_the_room():
    room = Room()
    room.taken = limits.LARGE_BODIES_BYTES + 1
    assert asyncio.run(status_of(Body({}, sending(LARGE, more=True), room))) == 503

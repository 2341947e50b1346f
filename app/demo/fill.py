"""The demo: simulated programs with a history, a trained model, a month of live use and a queue."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from sqlalchemy import Connection

from app.common.fields import time_of
from app.core.access import service as access
from app.core.access.schemas import NewKey, Role
from app.core.kind.submissions import History, Outcome
from app.core.observations import refreshing
from app.core.programs import service as programs
from app.core.reviews import service as reviews
from app.core.training import setup
from app.core.training.run import run_now
from app.demo import checklists, readings, streams
from app.kinds.checklists.schemas import Checklist
from app.kinds.checklists.submit import submit as submit_checklists
from app.kinds.readings.schemas import Reading
from app.kinds.readings.submit import submit as submit_readings
from app.storage.database import Database, Row
from app.storage.tables.observations import Observation
from app.storage.tables.programs import Program

DAY = 86_400
LIVE_DAYS = 30
QUEUE_DAYS = 14  # for these last days, the simulated reviewer has done only half
RAIN = setup.RAINFALL | {"timezone": "Asia/Kathmandu", "audit_share": 0.04}
STREAMS = {"quantities": streams.QUANTITIES, "timezone": "Europe/London", "audit_share": 0.04}
BIRDS = {"kind": "checklist", "timezone": "Europe/Zurich", "review_share": 0.15, "audit_share": 0.04}

WELCOME = """
The demo holds simulated data only, and is deleted when you stop it.

Open {url}/ and sign in with one of these keys:

  Admin, for every program       {admin}
  Reviewer, simulated-rainfall   {rain}
  Reviewer, simulated-streams    {streams}
  Reviewer, simulated-birds      {birds}

Score a reading as an app would:

  curl {url}/score -H "Authorization: Bearer {app}" -H "Content-Type: application/json" -d '{reading}'

The API is described at {url}/docs
"""
READING = '{"observer": "volunteer-1", "value": 2.5, "prior": {"mean": 24, "sd": 4}}'


@dataclass(frozen=True)
class Sent:
    """A simulated submission, and the right verdict for each observation in it."""

    time: float
    body: Any
    verdicts: list[Row]


def fill(database: Database, base_url: str) -> str:
    """Fill a new database, and say how to get in."""
    url, now = base_url.replace("//0.0.0.0:", "//127.0.0.1:"), time.time()
    with database.write() as connection:
        rain = setup.put(connection, "simulated-rainfall", RAIN, now)
        water = setup.put(connection, "simulated-streams", STREAMS, now)
        birds = setup.put(connection, "simulated-birds", BIRDS, now)
        wanted: dict[str, tuple[Program, Role]] = {
            "admin": (rain, "admin"),
            "rain": (rain, "reviewer"),
            "streams": (water, "reviewer"),
            "birds": (birds, "reviewer"),
            "app": (rain, "submitter"),
        }
        keys = {
            name: access.create(connection, program, NewKey(role=role, name=f"demo {role}"), now)
            for name, (program, role) in wanted.items()
        }
    _live_through(database, rain, submit_readings, _rain(url, now), 0.6, keys["rain"]["id"], now)
    _live_through(database, water, submit_readings, _streams(now), 0, keys["streams"]["id"], now)
    _live_through(database, birds, submit_checklists, _birds(now), 0.025, keys["birds"]["id"], now)
    database.engine.dispose()
    return WELCOME.format(url=url, reading=READING, **{name: key["key"] for name, key in keys.items()})


def _live_through(
    database: Database,
    program: Program,
    submit: Callable[..., list[Outcome]],
    sent: Sequence[Sent],
    verified: float,
    reviewer: int,
    now: float,
) -> None:
    """Train on the history, of which a share is `verified`. Then take the last days one by one."""
    start, random = now - LIVE_DAYS * DAY, np.random.default_rng(0)

    def arrive(
        connection: Connection, part: list[Sent], at: float, history: History | None
    ) -> list[tuple[Observation, Row]]:
        outcomes = submit(connection, program.id, [one.body for one in part], at, history=history)
        rows = [row for outcome in outcomes for row in outcome.observations if row]
        return list(zip(rows, [verdict for one in part for verdict in one.verdicts], strict=True))

    def judge(
        connection: Connection, pairs: list[tuple[Observation, Row]], at: float, key_id: int | None
    ) -> None:
        verdicts = [verdict | {"key_id": key_id} for _, verdict in pairs]
        reviews.record(
            connection, programs.lock(connection, program.id), [row for row, _ in pairs], verdicts, at
        )

    with database.write() as connection:
        pairs = arrive(connection, [one for one in sent if one.time < start], start, History())
        judge(connection, [pair for pair in pairs if random.random() < verified], start, None)
    run_now(database, program.id)
    for _, of_day in groupby((one for one in sent if start <= one.time < now), lambda one: one.time // DAY):
        part = list(of_day)
        at = part[-1].time
        with database.write() as connection:
            flagged = [pair for pair in arrive(connection, part, at, None) if pair[0].flagged]
            done = flagged if at < now - QUEUE_DAYS * DAY else flagged[1::2]
            judge(connection, done, min(at + 3600, now), reviewer)
    refreshing.catch_up(database, program.id)


def _rain(url: str, now: float) -> list[Sent]:
    simulated = readings.rain(observers=40, days=70, start=(now // DAY - 69) * DAY)
    made, sent = simulated.readings, []
    for row, (observer, value, truth) in enumerate(
        zip(made.observer, made.value, made.true_value, strict=True)
    ):
        body = {
            "id": f"reading-{row + 1}",
            "observer": f"volunteer-{observer + 1}",
            "value": float(value),
            "observed_at": time_of(made.time[row]),
            "event": f"shared-gauge-{made.event[row]}" if made.event[row] >= 0 else None,
            "latitude": float(made.latitude[row]),
            "longitude": float(made.longitude[row]),
            "characteristics": simulated.characteristics[observer],
            "photo_url": f"{url}/ui/demo/gauge.svg?mm={truth:.0f}",
        }
        verdict = {"verdict": "correct" if value == truth else "corrected", "true_value": float(truth)}
        sent.append(Sent(float(made.time[row]), Reading.model_validate(body), [verdict]))
    return sent


def _streams(now: float) -> list[Sent]:
    sent = []
    for body, truth in streams.visits(start=(now // DAY - 7 * 70) * DAY):
        reading = Reading.model_validate(body | {"observed_at": time_of(body["observed_at"])})
        is_right = body["value"] == truth or "qualifier" in body
        verdict = {
            "verdict": "correct" if is_right else "corrected",
            "true_value": body["value"] if is_right else truth,
        }
        sent.append(Sent(body["observed_at"], reading, [verdict]))
    return sent


def _birds(now: float) -> list[Sent]:
    simulated = checklists.bird_program(checklists=600, observers=30, end=now)
    lists = simulated.lists
    verdicts = [
        {"verdict": "corrected" if wrong else "correct", "true_species": lists.names[truth]}
        for wrong, truth in zip(simulated.wrong, simulated.truth, strict=True)
    ]
    return [
        Sent(
            float(lists.time[row]),
            Checklist.model_validate(body),
            verdicts[lists.starts[row] : lists.starts[row + 1]],
        )
        for row, body in enumerate(checklists.as_submitted(lists))
    ]

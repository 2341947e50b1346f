"""Steady load on a real server, from callers that retry as the API asks them to."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import sqlalchemy as sa

from app.core.training.startup import open_database
from app.storage.tables.observations import observations, scores
from app.storage.tables.reviews import reviews
from tests.support.processes import ADMIN_KEY, eventually

CALLERS = 6
MOST = 20_000  # readings from one caller, so that it ends by itself


class Load:
    """Callers post readings and give every third a verdict. They never resend what was acknowledged."""

    def __init__(self, *urls):
        self.readings, self.verdicts = {}, {}  # acknowledged: each id's value, and its true value
        self.unavailable = self.unanswered = 0
        self._urls = urls
        self._stop = threading.Event()
        self._unfinished = set()  # ids that were sent, and may or may not be stored

    def __enter__(self):
        self._pool = ThreadPoolExecutor(CALLERS)
        self._callers = [self._pool.submit(self._call, number) for number in range(CALLERS)]
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        for caller in self._callers:
            caller.result()

    def until(self, check):
        def checked():
            for caller in self._callers:
                if caller.done():
                    caller.result()
            return check()

        return eventually(checked)

    def goes_on(self, verdicts=15):
        """Wait until more has been acknowledged."""
        wanted = len(self.verdicts) + verdicts
        self.until(lambda: len(self.verdicts) >= wanted)

    def assert_stored_once(self, database_url):
        found, given = stored(database_url)
        assert self.readings and self.verdicts
        for acknowledged, kept in ((self.readings, found), (self.verdicts, given)):
            ours = Counter(pair for pair in kept if pair[0].startswith("load-"))
            assert set(ours.values()) == {1}
            assert acknowledged.items() <= ours.keys()
            assert {id for id, _ in ours} - acknowledged.keys() <= self._unfinished

    def _call(self, number):
        draw = random.Random(number)
        url = self._urls[number % len(self._urls)]
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        with httpx.Client(base_url=url, headers=headers, timeout=60) as client:
            for count in range(MOST):
                id, value = f"load-{number}-{count}", draw.randint(0, 60)
                reading = {"id": id, "observer": f"o{draw.randrange(20)}", "value": value}
                if not self._post(client, id, "/score", reading):
                    return
                self.readings[id] = value
                if count % 3 == 0:
                    truth = value + (draw.random() < 0.1)
                    verdict = {"verdict": "corrected", "true_value": truth}
                    if not self._post(client, id, f"/observations/{id}/review", verdict):
                        return
                    self.verdicts[id] = truth

    def _post(self, client, id, path, body):
        self._unfinished.add(id)
        while not self._stop.wait(0.01):
            try:
                response = client.post(path, json=body)
            except httpx.TransportError:
                self.unanswered += 1
            else:
                if response.status_code == 200:
                    self._unfinished.remove(id)
                    return True
                assert (response.status_code, "retry-after" in response.headers) == (503, True), response.text
                self.unavailable += 1
            self._stop.wait(0.2)
        return False


def stored(database_url):
    """Each scored observation's id with its value, and each review's with its true value."""
    database = open_database(database_url)
    with database.read() as connection:
        if database.path:
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        found = sa.select(observations.c.id, observations.c.value).join_from(observations, scores)
        given = sa.select(observations.c.id, reviews.c.true_value).join_from(observations, reviews)
        result = [[tuple(row) for row in connection.execute(query)] for query in (found, given)]
    database.engine.dispose()
    return result

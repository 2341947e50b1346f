import gc
import weakref

import numpy as np
import pytest

from app.common import limits
from app.common.memory import size_of, text_cache
from app.core.models import versions
from app.core.programs import service as programs
from tests.support.api import ok


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


def test_models_are_kept_by_their_size_and_go_without_the_collector(client, database, monkeypatch):
    def loaded(name):
        with database.read() as connection:
            return weakref.ref(versions.active(connection, programs.find(connection, name)))

    ok(client.put("/programs/birds", json={"kind": "checklist"}))
    ok(client.put("/programs/huge", json={"kind": "checklist"}))
    monkeypatch.setattr(versions, "size_of", lambda model: limits.MODEL_BYTES // 5)
    versions.active.cache_clear()
    gc.disable()
    try:
        ok(
            client.post(
                "/score?dry_run=true", json={"observer": "asha", "value": 3, "site": "s", "event": "e"}
            )
        )
        rain, birds = loaded("rainfall"), loaded("birds")
        birds().spelt_like("Grate Tit")
        assert rain() and birds()
        monkeypatch.setattr(versions, "size_of", lambda model: limits.MODEL_BYTES * 5)
        huge = loaded("huge")
        assert huge() and not rain() and not birds()
    finally:
        gc.enable()


def test_a_size_counts_arrays_however_they_lie():
    table = np.zeros((1_000, 100))
    for array in (table, table.T, table[::2, ::2]):
        assert size_of({"part": [array]}) == pytest.approx(array.nbytes, rel=0.01)


def test_long_text_is_not_kept():
    asked = []
    ask = text_cache(10)(lambda text: asked.append(len(text)))
    for text in ("short", "long" * 100) * 2:
        ask(text)
    assert asked == [5, 400, 400]

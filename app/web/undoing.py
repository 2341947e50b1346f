"""Undo, alike on the review page and in the list."""

import time

from app.core.observations import store
from app.core.programs import service as programs
from app.core.reviews import claims, steps
from app.core.reviews import service as reviews
from app.web.templating import count
from app.web.visit import Visit


def undo(visit: Visit) -> tuple[str, str | None]:
    """Take back the step that the form names. Gives what to say, and the id of an item to show again."""
    now = time.time()
    with visit.database.write() as connection:
        program = programs.lock(connection, visit.program.id)
        step = steps.pop(connection, visit.session, program.id, visit.typed("step"))
        if step.skipped:
            for row in store.load(connection, [step.skipped]):
                if not row.verdict and claims.take_again(connection, visit.holder, row.key, now):
                    return "Undid a skip.", row.id
            return "Undid a skip, but another reviewer has taken that item.", None
        rows = reviews.take_back(connection, program, set(step.reviews), now)
        notice = f"Undid {count(len(rows), 'verdict')}."
        if changed := len(step.reviews) - len(rows):
            notice += f" {count(changed, 'observation')} had changed since, and that change stands."
        if len(step.reviews) == len(rows) == 1:
            claims.take_again(connection, visit.holder, rows[0].key, now)
            return notice, rows[0].id
        return notice, None

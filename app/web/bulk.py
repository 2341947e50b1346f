"""One verdict for all the ticked rows of a page."""

import time

from app.common.problems import Conflict, Refusal, validated
from app.core.kind.review import BulkReview
from app.core.kind.revisions import Stale
from app.core.reviews import service as reviews
from app.core.reviews import steps
from app.web.templating import count
from app.web.visit import Visit


def give(visit: Visit) -> str:
    """Gives what to say."""
    if not (seen := visit.revisions()):
        raise Refusal("Tick the observations that the verdict is for.")
    given = {"verdict": visit.typed("verdict"), "note": visit.typed("note") or None}
    bulk = validated(BulkReview, ids=list(seen), revisions=seen, **given)
    try:
        with visit.database.write() as connection:
            rows = reviews.give(
                connection, visit.program.id, bulk.reviews(), visit.session.key.id, time.time()
            )
            steps.remember(connection, visit.session, visit.program.id, rows)
    except Stale:
        cause = "Some were edited or reviewed while you had the list open. They are no longer ticked."
        raise Conflict(cause) from None
    repeated = f" You had given it to {len(seen) - len(rows):,} already." if len(rows) < len(seen) else ""
    return f"Saved {count(len(rows), 'verdict')}.{repeated}"

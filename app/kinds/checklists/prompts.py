"""What to ask a volunteer about a species record."""

from app.inference.wording import PROBABLY, is_worth_naming
from app.storage.database import Row
from app.storage.tables.observations import Observation
from app.storage.tables.programs import Program


def prompt(program: Program, row: Observation, score: Row) -> Row | None:
    error, named = score["error_probability"], score.get("correction")
    if error <= PROBABLY:
        return None
    miscounted = score.get("count_too_high") or 0
    if (
        row.value
        and is_worth_naming(miscounted, error)
        and miscounted > (named["probability"] if named else 0)
    ):
        text = f"{row.value:,.0f} is a very high count for {row.species}. Is it what you meant?"
        return {"code": "count", "text": text, "suggestion": None}
    if named:
        text = f"Could {row.species} have been {named['value']}? If you are sure, please say how you told."
        return {"code": "species", "text": text, "suggestion": named["value"]}
    text = f"{row.species} is unexpected. Please check the name, and add a photo or a note if you can."
    return {"code": "unknown", "text": text, "suggestion": None}

"""What other sources mean by the cells of a species record."""

import re

from app.files import names
from app.files.cells import Entry, Reader
from app.files.formats import DARWIN_CORE, EBIRD, INATURALIST, MY_EBIRD
from app.files.submissions import note, tidy_place
from app.files.survey import FEW_SPECIES
from app.inference.species.names import is_vague
from app.kinds.checklists.schemas import MOST_MINUTES

MANY_ROWS = 100  # among so many records of whole lists, there are more than a few species

EXTRACT = (
    "Stored as incomplete, since the file seems to be an extract, which says nothing of other species "
    "than its own"
)


def is_extract(reader: Reader) -> bool:
    """Whether eBird's file has some species only. Its sampling events go with what came before."""
    layout, survey = reader.layout, reader.survey
    if layout.format is not EBIRD or "complete" in layout.options.columns:
        return False
    if not survey.species:
        return layout.setting.remembered.extracts
    return len(survey.species) <= (FEW_SPECIES if survey.rows >= MANY_ROWS else 1)


def tidy(reader: Reader, entry: Entry, extract: bool) -> None:
    format = reader.layout.format
    if not reader.layout.is_export:
        tidy_place(entry)
    if format is DARWIN_CORE:
        _darwin_core(entry)
        # As our archives say it. A download from GBIF may hold only some of a list's species.
        if entry.get("protocol") == "complete checklist" and "gbifID" not in reader.layout.table.header:
            entry.setdefault("complete", True)
    if format in (DARWIN_CORE, INATURALIST, MY_EBIRD) and entry.get("species"):
        entry["species"], is_below = names.less_author(entry["species"][:300], entry.get("rank") or "")
        if is_below:
            note(entry, "Subspecies and varieties, stored as their species")
        word = re.match(r"cf|aff|\?", entry.get("doubt") or "")
        if word and word[0] not in entry["species"]:
            entry["species"] = entry["species"].replace(" ", f" {word[0].replace('?', 'cf')}. ", 1)
    elif entry.get("genus"):
        try:
            entry["species"] = names.with_genus(entry["genus"], entry.get("species"))
        except ValueError as error:
            entry.setdefault("refused", ("species", str(error)))
    if format in (EBIRD, MY_EBIRD) and not entry.get("duration_minutes"):
        entry["duration_minutes"] = None
    if (span := entry.get("span")) and span > MOST_MINUTES:
        note(entry, "Dated by the first day of a span of several")
    elif span and not entry.get("duration_minutes"):
        entry["duration_minutes"] = span
    is_unsaid = entry.get("species") and entry.get("present") is None and entry.get("count") is None
    if is_unsaid and format is reader.layout.plain and reader.survey.says_present:
        if entry.get("complete"):
            entry.setdefault("refused", ("present", "is empty, which on a complete list would mean absent"))
        entry["count"] = 0
    elif entry.get("present") is False:
        if entry.get("count"):
            entry.setdefault("refused", ("present", "says absent, and the count is above 0"))
        entry["count"] = 0
    elif entry.get("present") and entry.get("count") == 0:
        note(entry, "Said to be present with a count of 0, and taken for not found")
    if entry.get("vetted") is False:
        note(entry, "Marked as unvetted, since their source has not approved them")
    if entry.get("obscured") == "true":
        note(entry, "Their source has obscured their place, so it is only rough")
    if extract and entry.get("complete"):
        entry["complete"] = False
        note(entry, EXTRACT)


def _darwin_core(entry: Entry) -> None:
    people = re.split(r"\s*[|;&]\s*", entry["observer"])[0] or entry["observer"]
    # A comma may also stand between one person's surname and first name.
    split = [name.strip() for name in people.split(",")]
    first = split[0] if all(" " in name for name in split[:2]) else people
    if first != entry["observer"]:
        entry["observer"] = first
        note(entry, "Recorded by several people, and stored under the first")
    # GBIF leaves `species` empty for what it cannot match, and gives a hybrid its first parent's.
    if full := entry.get("full_name"):
        name = names.less_author(full[:300], entry.get("rank") or "")[0]
        if not name.endswith(" sp.") and (is_vague(name) or not entry["species"]):
            entry["species"] = full
    effort = entry.get("effort") or ""
    is_timed = entry.get("effort_in") in ("minute", "minutes") and re.fullmatch(r"\d+(\.\d+)?", effort)
    if is_timed and 0 < float(effort) <= MOST_MINUTES:
        entry["duration_minutes"] = entry.get("duration_minutes") or float(effort)
    amount = entry.get("amount") or ""
    is_count = (entry.get("amount_type") or "").casefold().startswith("individual")
    if (
        entry.get("count") is None
        and re.fullmatch(r"\d{1,9}(\.0+)?", amount)
        and (is_count or not float(amount))
    ):
        entry["count"] = int(float(amount))

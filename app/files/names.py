"""Scientific names as sources write them."""

import re

import nameparser

from app.common.memory import text_cache

_HYBRID = re.compile(r"\s+[x×X]\s+(?=[A-Z][a-z]+ )")
_ABOVE_SPECIES = ("genus", "family", "order", "class", "tribe", "phylum", "kingdom")


@text_cache(50_000)
def less_author(text: str, rank: str = "") -> tuple[str, bool]:
    """The name that counts, and whether that is the species of what was a subspecies or a variety.

    What the parser is not sure of stays as it is written, so that it is never taken for another species.
    """
    if len(parents := _HYBRID.split(text)) > 1:
        return " x ".join(less_author(parent)[0] for parent in parents), False
    [name] = nameparser.parse_all([text])
    if not isinstance(name, nameparser.ParsedName) or name.doubtful or name.state != "COMPLETE":
        return text, False
    if name.rank == "SPECIES_AGGREGATE" or name.taxonomic_note:
        return text, False
    if name.epithet_qualifier or name.notho:
        return name.canonical_name_without_authorship() or text, False
    if name.specific_epithet:
        return f"{name.genus} {name.specific_epithet}", bool(name.infraspecific_epithet)
    # To the parser, the Merula of `Turdus Merula` is the author of the genus.
    genus, *rest = text.split()
    if not (rest and rest[0].isalpha()) or rank.casefold().endswith(_ABOVE_SPECIES):
        return f"{name.uninomial or name.genus} sp.", False
    [again] = nameparser.parse_all([" ".join([genus, rest[0].lower(), *rest[1:]])])
    if len(rest) > 1 and (rest[1] in ("&", "et", "ex") or not getattr(again, "specific_epithet", None)):
        return f"{genus} sp.", False
    return f"{genus} {rest[0]}" if len(rest) > 1 else text, False


def with_genus(genus: str, species: str | None) -> str:
    """For a file that has a column for each."""
    if not species:
        return f"{genus} sp."
    if re.fullmatch(r"((cf|aff)\. )?[a-z][a-z/-]+\.?", species):
        return f"{genus} {species}"
    if species.casefold().startswith(f"{genus.casefold()} ") or (" " in species and species[0].isupper()):
        return species
    raise ValueError("may or may not go with the genus; write the whole name, or the epithet in lower case")

import pytest

from app.inference.species.names import genus_comes_first, lineage


@pytest.mark.parametrize(
    "names",
    [
        ["Parus major", "Parus minor", "Dendrocopos major"],
        ["Great Tit", "Marsh Tit", "Great Egret"],
        ["great tit", "marsh tit", "great egret", "coal tit"],
        ["Mésange bleue", "Mésange noire", "Pic vert"],
    ],
)
def test_relatives_are_known_by_their_names(names):
    one, relative, other, *_ = (lineage(name, genus_comes_first(names))[0] for name in names)
    assert one == relative != other


@pytest.mark.parametrize(
    "names", [("Milvus migrans", "Milvus migrans govinda"), ("Black Kite", "Black Kite (Black)")]
)
def test_a_subspecies_is_its_species(names):
    assert lineage(names[0], True) == lineage(names[1], True)

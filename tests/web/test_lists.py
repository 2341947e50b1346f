import pytest

from tests.support.api import listed, ok, review, score, score_all
from tests.support.pages import words


def ids(client, **filters):
    return sorted(one["id"] for one in listed(client, **filters))


def test_a_filter_minds_neither_case_nor_spaces_unless_they_tell_two_apart(client, admin):
    ok(client.put("/sites/D", json={"name": "Mill Bridge"}))
    score(client, observer="Émile Roy", id="a", site="D", event="Storm-1")
    score(client, observer="bir", id="b", site="d", event="storm-2")
    for filters in (
        {"observer": "émile roy "},
        {"event": " STORM-1"},
        {"site": "D "},
        {"site": "mill bridge"},
    ):
        assert ids(client, **filters) == ["a"], filters
    assert ids(client, site="d") == ["b"] and ids(client, observer="émile") == []
    assert "Émile Roy" in words(admin.get("observers", search="émile "))
    assert "2 observations" in words(admin.get("observations", show="all", observer=" "))


def test_a_record_is_found_under_the_species_that_it_was_corrected_to(client):
    ok(client.put("/programs/birds", json={"kind": "checklist", "default": True}))
    for id, name in (("a", "Willow Tit"), ("b", "Marsh Tit")):
        ok(client.post("/checklists", json={"observer": "mina", "species": [{"name": name, "id": id}]}))
    review(client, "a", "corrected", true_species="Marsh Tit")
    assert (ids(client, species="marsh  tit "), ids(client, species="WILLOW TIT")) == (["a", "b"], ["a"])


@pytest.mark.parametrize("page, total", [("observations", "60 observations"), ("observers", "60 in all")])
def test_a_list_of_several_pages_has_its_total(client, admin, page, total):
    score_all(client, [{"observer": f"o{n}", "value": 1} for n in range(60)])
    assert total in words(admin.get(page, show="all"))

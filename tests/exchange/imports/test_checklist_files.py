import pytest

from tests.support.api import ok, refused, review
from tests.support.files import counts, exported, imported, rows_of, send

LISTS = """checklist,observer,observed_at,species,count,site,complete,elevation
c1,mina,2026-05-02 06:10,Parus major,3,Q1,true,540
c2,ola,2026-05-03 06:10,Parus major,X,Q2,no,600
c3,ola,2026-05-04 06:10,,,Q2,yes,600
c1,mina,2026-05-02 06:10,Poecile montanus,1,Q1,true,540
"""


@pytest.fixture
def client(client):
    ok(client.put("/programs/birds", json={"kind": "checklist", "timezone": "America/Lima", "default": True}))
    return client


@pytest.fixture
def database_url(sqlite_url):
    return sqlite_url


def test_rows_become_lists_wherever_they_stand(client):
    assert counts(imported(client, LISTS, covariates="elevation")) == {"stored": 4}
    first = ok(client.get("/checklists/c1"))
    assert (len(first["species"]), first["complete"], first["covariates"]) == (2, True, {"elevation": 540})
    assert ok(client.get("/checklists/c3"))["species"] == []
    assert counts(imported(client, LISTS + LISTS)) == {"duplicate": 8}


def test_a_bad_row_refuses_its_whole_list_so_that_no_absence_is_made_up(client):
    report = imported(client, LISTS.replace("montanus,1", "montanus,few"))
    assert counts(report) == {"stored": 2, "refused": 2}
    assert [(one["row"], one["column"]) for one in report["refusals"]] == [(2, ""), (5, "count")]
    assert counts(imported(client, LISTS)) == {"stored": 2, "duplicate": 2}


def test_an_export_of_checklists_imports_to_the_same(client):
    imported(client, LISTS, covariates="elevation")
    review(client, "c1%2FPoecile%20montanus", "corrected", true_species="Poecile palustris", note="=why")
    text = client.get("/export").text
    assert counts(imported(client, text)) == {"duplicate": 4}
    ok(client.put("/programs/copy", json={"kind": "checklist", "timezone": "America/Lima"}))
    imported(client, text, program="copy")
    kept = (
        "id",
        "checklist",
        "observed_at",
        "count",
        "complete",
        "covariates.elevation",
        "true_species",
        "note",
    )
    assert exported(client, *kept, program="copy") == exported(client, *kept)
    assert exported(client, "best_value")[1] == "Poecile palustris"


def test_an_import_of_checklists_is_undone_whole(client):
    ok(client.delete(f"/imports/{imported(client, LISTS)['id']}"))
    assert exported(client) == []
    assert counts(imported(client, LISTS.replace("mina", "bea"))) == {"stored": 4}


def test_a_scored_checklist_file_keeps_its_order(client):
    rows = rows_of(client.post("/score/file", content=LISTS))
    assert [(row["checklist"], bool(row["error_probability"])) for row in rows] == [
        ("c1", True),
        ("c2", True),
        ("c3", False),
        ("c1", True),
    ]


def test_the_ebird_basic_dataset_counts_a_shared_list_once(client):
    header = "SCIENTIFIC NAME|SUBSPECIES SCIENTIFIC NAME|OBSERVATION COUNT|OBSERVATION DATE|"
    header += "TIME OBSERVATIONS STARTED|"
    header += "OBSERVER ID|SAMPLING EVENT IDENTIFIER|DURATION MINUTES|"
    header += "ALL SPECIES REPORTED|GROUP IDENTIFIER|SPECIES COMMENTS"
    rows = [
        'Junco hyemalis|Junco hyemalis oreganus|2|2026-05-02|06:10:00|obsr1|S1|30|1|G1|"pink sides',
        "Junco hyemalis||2|2026-05-02|06:10:00|obsr1|S1|30|1|G1|",
        "Junco hyemalis||4|2026-05-02|06:10:00|obsr2|S2|30|1|G1|",
        "Larus sp.||X|2026-05-03||obsr2|S3||0||",
    ]
    content = "".join(f"{line}|\n" for line in [header, *rows]).replace("|", "\t")
    assert counts(imported(client, content)) == {"stored": 3, "duplicate": 1}
    assert exported(client, "checklist", "species", "count", "complete") == [
        ("G1", "Junco hyemalis", "4", "true"),
        ("S3", "Larus sp.", "", "false"),
    ]
    assert "holds checklists" in refused(send(client, content, program="rainfall"), 422)


def test_darwin_core_records_are_grouped_into_incomplete_lists(client):
    content = """scientificName\trecordedBy\teventDate\toccurrenceStatus
Bombus terrestris (Linnaeus, 1758)\tAda Berg, Bo Ek\t2018-07-03T00:00:00Z\tPRESENT
Bombus Latreille, 1802\tAda Berg | Bo Ek\t2018-07-03T15:00:00Z\t
Bombus lucorum L.\tEk, Bo\t2018-07-03\tABSENT
"""
    imported(client, content)
    assert exported(client, "observer", "species", "observed_at", "complete") == [
        (observer, species, "2018-07-03T00:00:00-05:00", "false")
        for observer, species in [
            ("Ada Berg", "Bombus terrestris"),
            ("Ada Berg", "Bombus sp."),
            ("Ek, Bo", ""),
        ]
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("bombus-sweden", {"stored": 2752, "missing": 22}), ("ebird-galapagos-penguin", {"stored": 1050})],
)
def test_real_gbif_downloads_import(client, shared, name, expected):
    assert (
        counts(imported(client, (shared / "checklists/darwin-core" / f"{name}.tsv").read_bytes())) == expected
    )


def test_the_real_ebird_taxonomy_makes_names_meet(client, shared):
    taxonomy = (shared / "checklists/ebird-taxonomy/taxonomy.csv").read_bytes()
    assert ok(client.post("/imports/taxonomy", content=taxonomy))["taxa"] == 17891
    imported(client, "observer,date,species\na,2026-05-02,Great Tit\nb,2026-05-02,gretit1\n")
    assert exported(client, "species") == ["Parus major", "Parus major"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_casual_records_of_one_genus_are_not_taken_for_each_others_mistakes(client, shared):
    ok(client.put("/programs/bees", json={"kind": "checklist", "default": True}))
    imported(client, (shared / "checklists/darwin-core/bombus-sweden.tsv").read_bytes())
    chances = [float(chance) for chance in exported(client, "error_probability")]
    assert sum(chance > 0.5 for chance in chances) < 0.005 * len(chances)
    assert sum(chances) < 0.02 * len(chances)

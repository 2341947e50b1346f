"""Files of checklists that are easy to misread. Programs are in America/Los_Angeles."""

import pytest

from tests.support.api import ok, refused
from tests.support.files import counts, exported, imported, mended, send, zipped

TERMS = "http://rs.tdwg.org/dwc/terms/"


def tabs(header, *rows):
    return "\n".join([header, *rows, ""]).replace("|", "\t")


def darwin_core(columns, *rows):
    """Each row is another person's, unless it says whose."""
    return tabs(f"occurrenceID|recordedBy|{columns}", *(f"o{n}|p{n}|{row}" for n, row in enumerate(rows)))


def ebird(*rows):
    header = (
        "SAMPLING EVENT IDENTIFIER|OBSERVER ID|GROUP IDENTIFIER|SCIENTIFIC NAME|OBSERVATION COUNT|APPROVED"
    )
    return tabs(f"{header}|OBSERVATION DATE|ALL SPECIES REPORTED", *(f"{row}|2026-05-02|1" for row in rows))


def test_records_with_ids_of_their_own_all_answer(birds):
    header, rows = (
        "id,observer,date,site,species\n",
        [f"{id},o,2026-03-01,pond,Rana draytonii\n" for id in "abc"],
    )
    assert counts(imported(birds, header + rows[0] + rows[1])) == {"stored": 2}
    assert counts(imported(birds, header + rows[2] + rows[1])) == {"stored": 1, "duplicate": 1}
    assert [ok(birds.get(f"/observations/{id}"))["id"] for id in "abc"] == list("abc")


def test_rows_of_one_species_on_a_list_are_added_up_and_said_to_be(birds):
    report = imported(
        birds,
        "observer,date,species,count,sex\n" + "".join(f"o,2026-03-01,Pica pica,2,{sex}\n" for sex in "fm"),
    )
    assert (report["merged"], "Merged" in report["notes"][0], exported(birds, "count")) == (1, True, ["4"])


def test_inaturalists_export_is_recognised_and_takes_a_new_identification(birds):
    content = (
        ""
        "id,observed_on,time_observed_at,time_zone,user_login,quality_grade,captive_cultivated,scientific_name\n"
    )
    content += "7,2026-01-09,2026-01-10 03:15:00 UTC,Pacific Time (US & Canada),ann,needs_id,false,Rana\n"
    content += (
        "8,2026-01-09,,UTC,ann,research,false,Rana draytonii\n9,2026-01-09,,UTC,ann,casual,true,Felis catus\n"
    )
    report = imported(birds, content)
    assert (report["format"], counts(report)) == ("iNaturalist", {"stored": 2, "refused": 1})
    assert exported(birds, "id", "observed_at", "species", "vetted") == [
        ("7", "2026-01-09T19:15:00-08:00", "Rana sp.", "false"),
        ("8", "2026-01-09T00:00:00-08:00", "Rana draytonii", "true"),
    ]
    later = imported(birds, content.replace("needs_id,false,Rana", "research,false,Rana boylii"))
    assert (later["updated"], exported(birds, "species", "vetted")[0]) == (1, ("Rana boylii", "true"))


def test_darwin_cores_zones_and_spans_count(birds):
    times = {
        "2026-05-01T16:43:00|16:43:00-06:00": ("15:43", ""),
        "2026-05-01|16:43-0600": ("15:43", ""),
        "2026-05-01T07:00/2026-05-01T07:45|": ("07:00", "45"),
        "2026-05-01T14:00/15:30Z|": ("07:00", "90"),
        "2026-05-01|06:00/08:00": ("06:00", "120"),
        "2026-05-01T00:00Z/2026-05-04T00:00Z|": ("00:00", ""),
        "2026-05-01/02|": ("00:00", ""),
    }
    imported(birds, darwin_core("species|eventDate|eventTime", *(f"Pica pica|{cells}" for cells in times)))
    assert exported(birds, "observed_at", "duration_minutes") == [
        (f"2026-05-01T{clock}:00-07:00", minutes) for clock, minutes in times.values()
    ]


def test_a_name_loses_its_author_and_nothing_else(birds):
    kept = [
        "Aythya ferina x Aythya fuligula",
        "Sterna hirundo/paradisaea",
        "Sterna sp.",
        "Sterna cf. hirundo",
    ]
    kept += ["Corvus Corax", "Corvus Corone", "Rubus fruticosus agg."]
    names = {name: name for name in kept} | {
        "Aythya ferina (Linnaeus, 1758)": "Aythya ferina",
        "Salix × rubens Schrank": "Salix × rubens",
        "Pica Pica Linnaeus, 1758": "Pica Pica",
        "Carex L.": "Carex sp.",
    }
    rows = [*(f"2026-05-01|{name}|present" for name in names), "2026-05-01|Canis lupus|notDetected"]
    imported(birds, darwin_core("eventDate|scientificName|occurrenceStatus", *rows))
    assert exported(birds, "species") == [*names.values(), ""]


def test_zero_and_zero_is_no_place(birds):
    report = imported(
        birds, darwin_core("eventDate|species|decimalLatitude|decimalLongitude", "2026-05-01|Pica pica|0|0.0")
    )
    assert ("no place" in report["notes"][0], exported(birds, "latitude")) == (True, [""])


@pytest.mark.parametrize(
    ("column", "no", "yes"),
    [("detected", 0, 1), ("Present", "no", "yes"), ("presence", "Absent", ""), ("detected", "NA", "x")],
)
def test_an_absence_is_no_sighting(birds, column, no, yes):
    report = imported(
        birds,
        f"observer,date,species,{column}\no,2026-05-01,Pica pica,{no}\no,2026-05-01,Sitta europaea,{yes}\n",
    )
    assert (counts(report), exported(birds, "species")) == ({"stored": 1, "missing": 1}, ["Sitta europaea"])


@pytest.mark.parametrize(
    ("column", "cell"), [("status", "not seen"), ("absent", "1"), ("Genus name", "Pica")]
)
def test_a_column_that_changes_the_meaning_stops_the_file(birds, column, cell):
    assert repr(column) in refused(
        send(birds, f"observer,date,species,{column}\no,2026-05-01,pica,{cell}\n"), 422
    )


def test_a_genus_goes_with_its_epithet(birds):
    rows = ("Parus,major", "Dendrocopos,major", "Larus,", "Pica,Pica pica")
    imported(birds, "observer,date,genus,species\n" + "".join(f"o,2026-05-01,{row}\n" for row in rows))
    assert exported(birds, "species") == ["Parus major", "Dendrocopos major", "Larus sp.", "Pica pica"]


@pytest.mark.parametrize("bad", ["o,2026-05-0x", "o,", ",2026-05-01", "o,jr,2026-05-01"])
def test_a_row_whose_list_is_unknown_leaves_no_list_complete(birds, bad):
    content = f"observer,date,species,complete\no,2026-05-01,Pica pica,1\n{bad},Sitta europaea,1\n"
    report = imported(birds, content)
    assert counts(report) == {"refused": 2}
    imported(birds, mended(birds, report, f",{bad},Sitta", ",o,2026-05-01,Sitta"))
    assert len({*exported(birds, "checklist")}) == 1 and exported(birds, "complete") == ["true", "true"]


def test_ebirds_own_download_is_recognised(birds):
    content = (
        "Submission ID,Common Name,Scientific Name,Count,Location ID,Date,Time,Duration (Min),All Obs "
        "Reported\n"
    )
    content += "S9,Dark-eyed Junco (Oregon),Junco hyemalis oreganus,3,L5,02-03-2026,04:15 PM,45,1\n"
    imported(birds, zipped(MyEBirdData_csv=content))
    assert exported(birds, "checklist", "species", "observed_at", "duration_minutes", "complete") == [
        ("S9", "Junco hyemalis", "2026-02-03T16:15:00-08:00", "45", "true")
    ]


def test_extracts_of_one_species_each_are_merged_and_tell_of_no_absence(birds):
    first = imported(birds, ebird("S1|u1||Pica pica|2|1", "S2|u1||Pica pica|1|1"))
    second = imported(birds, ebird("S1|u1||Sitta europaea|1|1"))
    assert counts(second) == {"stored": 1} and "extract" in second["notes"][0]
    assert exported(birds, "checklist", "complete") == [("S1", "false"), ("S2", "false"), ("S1", "false")]
    ok(birds.delete(f"/imports/{first['id']}"))
    assert exported(birds, "species") == ["Sitta europaea"]
    ok(birds.delete(f"/imports/{second['id']}"))
    assert exported(birds) == []


def test_a_shared_list_is_the_union_and_an_unvetted_row_is_marked(birds):
    report = imported(
        birds, ebird("S2|u2|G1|Pica pica|3|1", "S2|u2|G1|Upupa epops|1|0", "S1|u1|G1|Pica pica|2|1")
    )
    assert counts(report) == {"stored": 2, "duplicate": 1}
    assert exported(birds, "observer", "species", "count", "vetted") == [
        ("u1", "Pica pica", "2", "true"),
        ("u1", "Upupa epops", "1", "false"),
    ]


def test_a_lists_correction_and_a_corrected_zone_are_updates_that_can_be_undone(new_program):
    client, content = (
        new_program(kind="checklist", timezone="UTC"),
        "observer,date,species,count\no,2026-05-01,Pica pica,2\n",
    )
    imported(client, content)
    ok(client.put(client.program, json={"timezone": "America/Los_Angeles"}))
    report = imported(client, content.replace(",2\n", ",3\n"))
    assert counts(report) == {"updated": 1}
    assert exported(client, "observed_at", "count") == [("2026-05-01T00:00:00-07:00", "3")]
    ok(client.delete(f"/imports/{report['id']}"))
    [(list_id, *record)] = exported(client, "checklist", "observed_at", "count")
    assert (
        record
        == [ok(client.get(f"/checklists/{list_id}"))["observed_at"], "2"]
        == ["2026-04-30T17:00:00-07:00", "2"]
    )


def test_a_lists_correction_that_a_later_file_repeats_stays_until_that_is_undone_too(birds):
    header = "observer,date,species,count,duration_minutes,remark"
    _, correction, last = (
        imported(birds, f"{header}\no,2026-05-01,Pica pica,{count},{count}0,{number}\n")["id"]
        for number, count in enumerate((2, 3, 3))
    )
    ok(birds.delete(f"/imports/{correction}"))
    assert exported(birds, "count", "duration_minutes") == [("3", "30")]
    ok(birds.delete(f"/imports/{last}"))
    assert exported(birds, "count", "duration_minutes") == [("2", "20")]


def test_an_archive_is_read_by_its_meta_file(birds):
    def part(tag, kind, id, *terms, more=""):
        fields = "".join(f'<field index="{at}" term="{TERMS}{term}"/>' for at, term in enumerate(terms, 1))
        dialect = 'encoding="UTF-8" fieldsTerminatedBy="\\t" fieldsEnclosedBy="" ignoreHeaderLines="0"'
        files = f"<files><location>{kind}.txt</location></files>"
        return f'<{tag} rowType="{TERMS}{kind}" {dialect}>{files}<{id} index="0"/>{fields}{more}</{tag}>'

    events = part("core", "Event", "id", "eventDate", more=f'<field term="{TERMS}recordedBy" default="Ann"/>')
    records = part("extension", "Occurrence", "coreid", "scientificName", "occurrenceRemarks")
    meta = f'<archive xmlns="http://rs.tdwg.org/dwc/text/">{events}{records}</archive>'
    tables = {"Event_txt": "e1\t2026-05-01\ne2\t2026-05-02\n", "Occurrence_txt": 'e2\tPica pica L.\t"shy\n'}
    imported(birds, zipped(meta_xml=meta, **tables))
    assert exported(birds, "checklist", "observer", "observed_at", "species") == [
        ("e2", "Ann", "2026-05-02T00:00:00-07:00", "Pica pica")
    ]
    assert "no occurrences" in refused(
        send(birds, zipped(meta_xml=meta.replace("Event", "Taxon"), **tables)), 422
    )
    assert "meta.xml" in refused(send(birds, zipped(meta_xml=meta)), 422)


def test_an_undone_correction_keeps_the_name_that_a_taxonomy_gave_since(birds):
    text = "checklist,observer,observed_at,species,count\nc,mina,2025-05-02,Great Tit,{}\n"
    _, second = (imported(birds, text.format(count)) for count in (2, 3))
    ok(birds.post("/imports/taxonomy", content="scientific_name,common_name\nParus major,Great Tit\n"))
    ok(birds.delete(f"/imports/{second['id']}"))
    assert exported(birds, "species", "count") == [("Parus major", "2")]
    assert birds.post("/imports/sites?dry_run=true", content="site,name\na,b\n").status_code == 422

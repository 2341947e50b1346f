"""Files with several quantities."""

import csv

import numpy as np
import pytest

from app.exchange.imports.proposing import robust_range
from tests.support.api import ok, refused
from tests.support.files import counts, exported, imported, mended, rows_of, send

STREAM = {
    "ph": {"unit": "pH", "minimum": 0, "maximum": 14},
    "temperature": {"unit": "°C", "minimum": -5, "maximum": 40},
    "phosphorus": {"unit": "mg/L", "minimum": 0, "maximum": 2, "detection_limit": 0.005},
}
VISITS = """observer,site,date,depth (ft),rep,pH,temperature_f,TP (ug/L)
ann,weir,2026-05-01,1,,7.1,50,BDL
ann,weir,2026-05-01,10,a,7.1,,<8
ann,weir,2026-05-01,10,b,7.1,cold,-99
"""
READ = ("quantity", "depth", "replicate", "value", "qualifier")


@pytest.fixture
def stream(new_program):
    return new_program(quantities=STREAM)


def test_each_cell_of_a_quantitys_column_has_an_outcome(stream, new_program):
    report = imported(stream, VISITS, column="phosphorus=TP")
    assert (report["rows"], counts(report)) == (3, {"stored": 6, "missing": 2, "refused": 1})
    assert counts(report["quantities"]["temperature"]) == {"stored": 1, "missing": 1, "refused": 1}
    assert report["refusals"][0]["column"] == "temperature_f"
    assert counts(imported(stream, mended(stream, report, ",cold", ",41"))) == {
        "stored": 1,
        "duplicate": 1,
        "missing": 1,
    }
    stored, text = exported(stream, *READ), stream.get("/export").text
    assert stored == [
        ("ph", "0.3048", "", "7.1", ""),
        ("temperature", "0.3048", "", "10", ""),
        ("phosphorus", "0.3048", "", "0.005", "at_most"),
        ("ph", "3.048", "a", "7.1", ""),
        ("phosphorus", "3.048", "a", "0.008", "at_most"),
        ("ph", "3.048", "b", "7.1", ""),
        ("temperature", "3.048", "b", "5", ""),
    ]
    assert counts(imported(stream, text)) == {"duplicate": 7}
    imported(copy := new_program(quantities=STREAM), text)
    assert exported(copy, *READ) == stored


def test_a_row_for_each_quantity_gives_the_same_readings_as_a_column_for_each(stream):
    imported(stream, "observer,site,date,ph,temperature\nann,weir,2026-05-01,7,10\n")
    rows = ("PH,7,", "Water,50,°F", "Nitrate,1,mg/L", ",1,")
    content = "observer,site,date,quantity,value,unit\n" + "".join(
        f"ann,weir,2026-05-01,{row}\n" for row in rows
    )
    report = imported(stream, content, column="temperature=Water")
    assert counts(report) == counts(imported(stream, content)) == {"duplicate": 2, "refused": 2}
    assert "'Nitrate'" in report["refusals"][0]["cause"]


def test_what_does_not_say_its_quantity_is_asked_about(stream):
    assert "quantity" in refused(send(stream, "observer,value\nann,7\n"), 422)
    assert "'true_value'" in refused(send(stream, "observer,ph,temperature,true_value\nann,7,9,8\n"), 422)
    content = "id,observer,ph,Temperature (water)\nv1,ann,7,50\n"
    assert "temperature=°C" in refused(send(stream, content), 422)
    imported(stream, content, unit="temperature=°F")
    assert exported(stream, "id", "value") == [("v1/ph", "7"), ("v1/temperature", "10")]


def test_a_scored_visit_has_a_line_for_each_quantity(stream):
    rows = rows_of(stream.post("/score/file", content=VISITS))
    assert [(row["quantity"], row["best_value"], row["problem"][:13]) for row in rows[2:]] == [
        ("ph", "7.1", ""),
        ("temperature", "", "missing"),
        ("ph", "7.1", ""),
        ("temperature", "", "temperature_f"),
    ]


@pytest.mark.parametrize(
    "header",
    [
        "OrganizationIdentifier,MonitoringLocationIdentifier,ActivityStartDate,ActivityStartTime/Time,"
        "ActivityStartTime/TimeZoneCode,ActivityIdentifier,ActivityTypeCode,CharacteristicName,ResultSampleFractionText,"
        "ResultMeasureValue,ResultMeasure/MeasureUnitCode,ResultDetectionConditionText,"
        "DetectionQuantitationLimitMeasure/MeasureValue,DetectionQuantitationLimitMeasure/MeasureUnitCode",
        "Org_Identifier,Location_Identifier,Activity_StartDate,Activity_StartTime,Activity_StartTimeZone,"
        "Activity_ActivityIdentifier,Activity_TypeCode,Result_Characteristic,Result_SampleFraction,Result_Measure,"
        "Result_MeasureUnit,Result_ResultDetectionCondition,DetectionLimit_MeasureA,DetectionLimit_MeasureUnitA",
    ],
)
def test_a_water_quality_portal_download(stream, header):
    rows = (
        "a,Field Msr/Obs,pH,,7.2,None,,,",
        'a,Field Msr/Obs,"Temperature, water",,12,deg C,,,',
        "b,Sample-Routine,Phosphorus,Total,,,Not Detected,20,ug/l",
        "b,Sample-Routine,Phosphorus,Dissolved,0.01,mg/l,,,",
        "c,Quality Control Sample-Field Blank,Phosphorus,Total,0.001,mg/l,,,",
    )
    content = header + "".join(f"\nORG,ORG-1,2026-05-01,10:00:00,EDT,{row}" for row in rows)
    assert counts(imported(stream, content, dry_run=True)) == {"stored": 1, "refused": 4}
    imported(stream, content, column=["temperature=Temperature, water", "phosphorus=Phosphorus, Total"])
    assert counts(imported(stream, content.replace("7.2", "7.3"))) == {
        "updated": 1,
        "duplicate": 2,
        "refused": 2,
    }
    assert exported(stream, "value", "qualifier") == [("7.3", ""), ("12", ""), ("0.02", "at_most")]
    assert set(exported(stream, "site", "observed_at")) == {("ORG-1", "2026-05-01T07:00:00-07:00")}


def test_masswaters_results_sheet(stream):
    content = """Monitoring Location ID,Activity Type,Activity Start Date,Activity Start Time,\
Activity Depth/Height Measure,Activity Depth/Height Unit,Characteristic Name,\
Result Value,Result Unit,Quantitation Limit
R1,Field Msr/Obs,5/1/2026,8:30,1,ft,pH,6.9,s.u.,
R1,Sample-Routine,5/1/2026,8:30,1,ft,TP,BDL,ug/l,10
R1,Sample-Routine,5/2/2026,8:30,1,ft,TP,AQL,mg/l,1
,Quality Control Sample-Lab Spike,5/1/2026,,,,TP,98,% recovery,
"""
    assert counts(imported(stream, content, column="phosphorus=TP")) == {"stored": 3, "refused": 1}
    assert exported(stream, "value", "qualifier") == [("6.9", ""), ("0.01", "at_most"), ("1", "at_least")]
    assert exported(stream, "observed_at", "depth")[0] == ("2026-05-01T08:30:00-07:00", "0.3048")


def test_cocorahs_snow_is_a_quantity_once_the_program_has_it(rain):
    content = (
        "ObservationDate,StationNumber,TotalPrecipAmt,NewSnowDepth,TotalSnowDepth\n2026-01-04,CO-1,0.5,5,T\n"
    )
    imported(rain, content)
    snow = {"unit": "cm", "minimum": 0, "maximum": 300}
    ok(rain.put(rain.program, json={"quantities": {"new_snow": snow, "total_snow_depth": snow}}))
    assert counts(imported(rain, content)) == {"stored": 2, "duplicate": 1}
    assert exported(rain, "quantity", "value") == [
        ("value", "12.7"),
        ("new_snow", "12.7"),
        ("total_snow_depth", "0"),
    ]


@pytest.mark.parametrize("size", [30, 3_000])
def test_a_proposed_range_holds_what_is_real_and_is_not_stretched_by_errors(size):
    random = np.random.default_rng(0)
    oxygen, turbidity = random.normal(8, 2, size).clip(0), random.lognormal(0, 1.3, size)
    low, high = robust_range(np.sort([*oxygen, 85, *[120] * (size // 100)]), "oxygen", "mg/L")
    assert low == 0 and oxygen.max() < high <= 30
    assert turbidity.max() < robust_range(np.sort([*turbidity, 1e5]), "turbidity", "NTU")[1] < 1_000


@pytest.mark.parametrize(
    ("path", "outside"),
    [
        ("back-bay-water/visits.csv", {"water_temp": [42.5, 43, 59, 60, 74]}),
        (
            "sunapee-water/chemistry.csv",
            {"ph": [637.53], "cond": [9308], "tp": [-0.005, -0.004], "turbidity": [509, 515]},
        ),
    ],
)
def test_real_visits_are_proposed_and_every_cell_is_accounted_for(new_program, shared, path, outside):
    client, content = new_program(quantities={}), (shared / "readings" / path).read_text()
    likely = [
        one for one in ok(client.post("/imports/preview", content=content))["proposals"] if one["likely"]
    ]
    assert {one["name"]: one["outside"] for one in likely if one["outside"]} == outside
    client = new_program(
        quantities={
            one["name"]: {part: one[part] for part in ("unit", "minimum", "maximum")} for one in likely
        }
    )
    top = content.splitlines(keepends=True)[:150]
    columns = [f"{one['name']}={one['column']}" for one in likely]
    report = imported(client, "".join(top), column=columns, train=False)
    cells = [(one["name"], row[one["column"]]) for row in csv.DictReader(top) for one in likely]
    given = [(name, float(cell)) for name, cell in cells if cell and not cell.startswith("-99")]
    assert (report["stored"], report["missing"], report["refused"]) == (
        len(given),
        len(cells) - len(given),
        0,
    )
    assert [(name, float(cell)) for name, cell in exported(client, "quantity", "value")] == given


@pytest.mark.parametrize("columns", ["Temperature (°C),Temperature (°F)", "temperature_c,temperature_f"])
def test_two_columns_for_one_quantity_are_asked_about(stream, columns):
    content = f"observer,ph,{columns}\nann,7,10,59\n"
    assert ok(stream.post("/imports/preview", content=content))["lacking"] == ["temperature"]
    assert "temperature=NAME" in refused(send(stream, content), 422)
    report = imported(stream, content, column=f"temperature={columns.split(',')[1]}")
    assert exported(stream, "value") == ["7", "15"] and "No column holds phosphorus." in report["notes"]
    assert counts(imported(stream, content)) == {"duplicate": 2}


def test_kobos_export_has_the_ids_and_the_mapping_of_its_posts(stream):
    ok(stream.put("/forms/kobo", json={"quantities": {"temperature": {"question": "w/t", "unit": "°F"}}}))
    answers = {
        "observer": "ann",
        "w/t": "50",
        "w/ph": "7",
        "depth": "2",
        "_uuid": "u1",
        "_submission_time": "2026-05-01T10:00:00",
    }
    ok(stream.post("/forms/kobo/submissions", json=answers | {"_id": 1}))
    content = ";".join(answers) + "\n" + ";".join(answers.values())
    assert counts(imported(stream, content)) == {"duplicate": 2}

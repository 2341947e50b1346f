from datetime import UTC, date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.files.times import read_time
from app.files.values import guard, is_blank, read_id, read_number, read_presence, read_text, read_value


@pytest.mark.parametrize(
    "text", ["12,5", "१२.५", "١٢٫٥", "１２．５", " 12.5 ", "12.5 mm", "1.25cm", "1,25 cm", "1.25e1", "+12.5"]
)
def test_a_value_is_read_however_it_is_typed(text):
    assert read_value(text, "mm") == (12.5, None)


@pytest.mark.parametrize(
    "text",
    ["NaN", "Infinity", "true", "1_0", "1e999", "12..5", "12 5", "10²", "5'", "0x10", "12-15", "", "9" * 999],
)
def test_what_is_not_one_finite_number_is_refused(text):
    with pytest.raises(ValueError):
        read_value(text, "mm")


def test_a_negative_code_says_neither_present_nor_absent():
    assert [read_presence(text) for text in ("1", "Not-detected", "not seen")] == [True, False, False]
    with pytest.raises(ValueError, match="neither present nor absent"):
        read_presence("-1")


def test_a_unit_is_converted_or_named():
    assert read_value("0.5 in", "mm") == (12.7, None)
    assert read_value("1.1 cm", "mm") == (11, None)
    assert read_value("-3 °C", "°C") == (-3, None)
    with pytest.raises(ValueError, match="'°F'"):
        read_value("30 °F", "mm")


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("32 °F", "°C", 0),
        ("68F", "deg C", 20),
        ("20 ?C", "degF", 68),
        ("16 µg/L", "mg/l", 0.016),
        ("8 ppm", "mg/L", 8),
        ("1.5 mS/cm", "µS/cm", 1500),
        ("90 umho/cm", "uS/cm @25C", 90),
        ("3 FT", "m", 0.9144),
        ("7 s.u.", "pH", 7),
        ("40 MPN/100mL", "MPN/100 ml", 40),
    ],
)
def test_usual_units_convert_however_they_are_spelt(text, unit, value):
    assert read_value(text, unit) == (value, None)


@pytest.mark.parametrize(
    ("text", "unit"), [("7 pm", "mm"), ("7 H", "pH"), ("5 ppt", "mg/L"), ("1 mg/l as N", "mg/l")]
)
def test_a_unit_is_never_what_it_only_looks_like(text, unit):
    with pytest.raises(ValueError, match="cannot be converted"):
        read_value(text, unit)


def test_a_result_below_the_limit_of_detection_is_a_bound():
    assert read_value("<0,05", "mg/L") == read_value("≤ 50 ug/l", "mg/L") == (0.05, "at_most")
    assert read_value("BDL", "mg/L", limit=0.1) == read_value("n.d.", "mg/L", limit=0.1) == (0.1, "at_most")
    with pytest.raises(ValueError, match="detection limit"):
        read_value("ND", "mg/L")


def test_a_trace_and_an_overflow_keep_their_meaning():
    assert read_value("T", "mm") == (0, "trace")
    assert read_value(">200", "mm") == (200, "at_least")


def test_a_lone_comma_before_three_digits_needs_the_decimal_mark():
    assert (read_number("1,250", ","), read_number("1,250", "."), read_number("0,125")) == (1.25, 1250, 0.125)
    with pytest.raises(ValueError, match="ambiguous"):
        read_number("1,250")


@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "\u00a0,", "'."]))
def test_grouped_digits_give_the_number(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert read_number(text, marks[1]) == cents / 100


@given(st.text(st.sampled_from("'=+-@ \t\n\u0301e1.0NA"), min_size=1, max_size=6) | st.text(min_size=1))
def test_guarded_text_is_no_formula_and_reads_back_the_same(text):
    text = text.replace("\0", "0")
    written = guard(text)
    assert not written.lstrip().startswith(tuple("=+-@"))
    assert not is_blank(written)
    assert read_text(written) == read_id(written) == text


@given(st.dates(date(1980, 1, 1), date(2025, 12, 31)), st.times())
@pytest.mark.parametrize(
    ("form", "order"),
    [
        ("%d/%m/%Y %H:%M", "day-first"),
        ("%d.%m.%y %H:%M", "day-first"),
        ("%m/%d/%y %I:%M %p", "month-first"),
        ("%Y-%m-%d %I:%M %p", "day-first"),
        ("%Y/%m/%d %H:%M", "day-first"),
        ("%d %b %Y, %H:%M", None),
    ],
)
def test_a_time_is_read_in_each_usual_form(form, order, day, clock):
    moment = read_time(f"{day}T{clock:%H:%M}", UTC)
    assert read_time(moment.strftime(form), UTC, order) == moment


@pytest.mark.parametrize(
    "text",
    ["2026", "2026-07", "07:00", "2026-02-30", "12/31/2026", "2026-07-14 07:00 EST", "2026-07-03/2026-07-05"],
)
def test_no_part_of_a_time_is_guessed(text):
    with pytest.raises(ValueError):
        read_time(text, UTC, "day-first")


def test_an_offset_after_gmt_is_east_of_it():
    assert read_time("14 Jul 2026 07:00 GMT+3", UTC).isoformat() == "2026-07-14T07:00:00+03:00"

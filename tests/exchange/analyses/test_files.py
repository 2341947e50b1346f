import numpy as np
import pytest

from app.common.problems import Refusal
from app.exchange.analyses.files import read_sites, read_visits
from app.exchange.analyses.visits import Needs

NEEDS = Needs(["forest"], ["wind"])
HEADER = "site,visit,detected,forest,wind\n"


@pytest.fixture
def read(tmp_path):
    def read(text, needs=NEEDS):
        (path := tmp_path / "visits.csv").write_text(text, "utf-8")
        return read_visits(path, needs).usable(needs)

    return read


def test_a_spreadsheets_way_of_saving_reads_like_the_clean_file(read):
    clean = read(HEADER + "1.10,1,1,0.5,2\n1.10,2,0,0.5,3.25\n1.1,1,1,7,1\n")
    saved = read(
        "Survey\n\nSite;Visit;Detected;Forest (%);Wind\n1.10;1;yes;0,5;2\n1.10;2;no;;3,25\n1.1;1;4;7;1\n"
    )

    assert clean.site.names == saved.site.names == ["1.10", "1.1"]
    assert clean.detected.tolist() == saved.detected.tolist() == [[True], [False], [True]]
    assert saved.at_sites("forest").tolist() == [0.5, 7]
    assert saved.columns["wind"].tolist() == [2, 3.25, 1]


def test_a_visit_with_no_result_or_no_covariate_is_left_out_and_counted(read):
    visits = read(HEADER + "a,1,1,1,1\na,2,NA,1,1\nb,1,0,NA,1\nc,1,0,1,-9999\n")

    assert visits.site.names == ["a"]
    assert [warning.split(", which have ")[1] for warning in visits.warnings] == [
        "no result.",
        "no forest.",
        "no wind.",
    ]


def test_a_repeated_row_counts_once(read):
    assert len(read(HEADER + "a,1,1,1,1\n" * 2).detected) == 1


def test_silence_is_an_absence_only_on_a_complete_list_with_nothing_vague(read):
    rows = ["a,1,Parus major,1", "a,2,,1", "a,3,Parus sp.,1", "a,4,Sitta europaea,0"]

    visits = read("\n".join(["site,checklist,species,complete", *rows]), Needs(species=True))

    assert visits.species == ["Parus major", "Sitta europaea"]
    assert visits.detected.astype(int).tolist() == [[1, 0], [0, 0], [0, 0]]
    assert visits.searched.astype(int).tolist() == [[1, 1], [1, 1], [0, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no rows"),
        ("site,visit,detected,forest\na,1,1,1\n", "no column 'wind'"),
        (HEADER + "a,1,maybe,1,1\n", "Row 2, column 'detected': 'maybe'"),
        (HEADER + "a,1,0.5,1,1\n", "neither 0, 1 nor a count"),
        (HEADER + "a,1,1,dense,1\n", "Row 2, column 'forest'"),
        (HEADER + "a,1,1,1e200,1\n", "too large"),
        (HEADER + "a,1,1,1,1\n,2,1,1,1\n", "Row 3 has no 'site'"),
        (
            HEADER + "a,1,1,1,1\na,2,1,2,1\n",
            "'forest' must have one value for site 'a', but rows 2 and 3 differ",
        ),
        (HEADER + "a,1,1,1,1\na,1,0,1,1\n", "Rows 2 and 3 are both of site 'a', visit '1'"),
        (HEADER + "a,1,1,1,\n", "every visit has no wind"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(read, text, message):
    with pytest.raises(Refusal, match=message):
        read(text)


def test_case_and_spacing_do_not_split_a_species(read):
    visits = read("site,visit,species\na,1,Marsh Tit\na,2,marsh\u00a0tit\n", Needs(species=True))

    assert visits.species == ["Marsh Tit"]
    assert visits.detected.all()


def test_a_misspelled_species_gets_a_suggestion(read):
    visits = read("site,visit,species\na,1,Marsh Tit\n", Needs(species=True))

    assert visits.only(["marsh tit"]).species == ["Marsh Tit"]
    with pytest.raises(Refusal, match="Is it 'Marsh Tit'"):
        visits.only(["Marsh Tot"])


def test_a_new_site_needs_every_covariate(tmp_path):
    (path := tmp_path / "new.csv").write_text("site,forest,slope\na,1,2\nb,3,\n")

    assert np.array_equal(read_sites(path, ["forest"])[1], [[1], [3]])
    with pytest.raises(Refusal, match="new site 'b' has no 'slope'"):
        read_sites(path, ["forest", "slope"])

import csv
import json
from urllib.parse import quote

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from app.cli.analyze import commands
from app.common.problems import Refusal
from app.demo.checklists import as_submitted, bird_program
from benchmarks.simulated.confusions import simulate_world
from tests.support.processes import run_command


@pytest.fixture
def database_url(sqlite_url, monkeypatch):
    monkeypatch.setenv("FIELDCHECK_DATABASE_URL", sqlite_url)
    return sqlite_url


def run(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)


def analyze(*arguments):
    return json.loads(run(*arguments, "--json").stdout, parse_constant=pytest.fail)


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def survey_file(path, surveys, names):
    return write(
        path,
        [
            {"site": site, "visit": visit, "species": name, "detected": int(found)}
            | dict(zip("abcd", surveys.site_covariates[site], strict=True))
            | dict(zip("efgh", surveys.visit_covariates[visit], strict=True))
            for visit, site in enumerate(surveys.site)
            for name, found in zip(names, surveys.reported[visit], strict=True)
        ],
    )


@pytest.fixture(scope="module")
def tits(tmp_path_factory):
    rng = np.random.default_rng(3)
    world = simulate_world(rng, 3, 1)
    names = ["Marsh Tit", "Willow $Tit$", "Coal [b]Tit"]
    path = survey_file(
        tmp_path_factory.mktemp("tits") / "tits.csv", world.sample(rng, 300, (3, 3)).surveys, names
    )
    return path, [(names[present], names[reported]) for present, reported in world.pairs]


@pytest.fixture(scope="module")
def birds(tmp_path_factory):
    program = bird_program(checklists=500, observers=20, species=12)
    rows = [
        {name: one[name] for name in ("site", "observer", "observed_at", "duration_minutes")}
        | {"checklist": one["id"], "species": entry["name"]}
        for one in as_submitted(program.lists)
        if one["complete"]
        for entry in one["species"] or [{"name": ""}]
    ]
    return write(tmp_path_factory.mktemp("birds") / "birds.csv", rows), program


def test_occupancy_matches_every_reference_fit(shared):
    matched = 0
    for path in (shared / "checklists").glob("*/expected.json"):
        for fit in json.loads(path.read_text())["models"]:
            parts = {part: fit[part] for part in fit["coefficients"] if fit[part] is not None}
            options = [f"--{part.replace('_', '-')}={','.join(names) or 1}" for part, names in parts.items()]
            result = analyze("occupancy", path.with_name("long.csv"), *options)
            assert result["aic"] == pytest.approx(fit["aic"], abs=0.01)
            for key in ("coefficients", "standard_errors"):
                for part, values in fit[key].items():
                    assert result[key][part] == pytest.approx(values, abs=0.005)
            matched += 1
    assert matched == 11


def test_occupancy_asks_which_species(tits):
    with pytest.raises(Refusal, match="Choose one species with --species: 'Marsh Tit'"):
        run("occupancy", tits[0])


@pytest.mark.parametrize("method", [[], ["--method", "msod"]])
def test_confusion_names_the_planted_pair(tits, method):
    result = analyze("confusion", tits[0], *method, "--occupancy", "a,b,c,d", "--detection", "e,f,g,h")

    assert [(one["present"], one["reported"]) for one in result["confusions"] if one["selected"]] == tits[1]
    assert len(result["confusions"]) == 6
    assert result["confusions"][0]["finding"] == "confusion"
    assert len(result["sites"]) == 300
    assert 0 <= result["sites"]["0"]["Marsh Tit"] <= 1


def test_confusion_says_what_could_not_be_estimated(tmp_path):
    rng = np.random.default_rng(0)
    surveys = simulate_world(rng, 4, 0).sample(rng, 60, (1, 1)).surveys
    surveys.reported[:, :3] = False, True, False
    surveys.reported[0, 2] = True

    result = analyze(
        "confusion", survey_file(tmp_path / "thin.csv", surveys, ["none", "all", "once", "usual"])
    )

    reasons = [why.split(",")[0] for why in result["not_estimated"].values()]
    assert reasons == ["never reported", "reported at every site", "too few reports", "one visit a site"]
    assert len(result["warnings"]) == 4


def test_expertise_finds_the_experts_without_labels(birds):
    path, program = birds
    novice = {
        one["observer"]: program.novice[who]
        for one, who in zip(as_submitted(program.lists), program.lists.observer, strict=True)
    }

    observers = analyze("expertise", path)["observers"]

    assert (
        roc_auc_score([novice[name] for name in observers], [-one["expertise"] for one in observers.values()])
        > 0.85
    )


def test_skill_orders_its_groups_and_follows_observers_over_time(birds):
    result = analyze("skill", birds[0], "--groups", 2)

    beginner, advanced = result["groups"].values()
    assert beginner["species_per_hour"] < advanced["species_per_hour"]
    assert beginner["observers"] + advanced["observers"] == len(result["observers"])
    assert max(map(len, result["over_time"].values())) > 6


def test_distribution_predicts_new_sites_and_admits_to_random_folds(tits, tmp_path):
    new = write(tmp_path / "new.csv", [dict.fromkeys("abcd", sign) | {"site": sign} for sign in (-1, 1)])

    result = analyze("distribution", tits[0], "--occupancy", "a,b,c,d", "--predict", new)

    assert result["summary"]["all"]["chains"] > 0.7
    for site, chances in result["predictions"]["single"].items():
        assert result["predictions"]["chains"][site] == pytest.approx(chances, abs=0.1)
    assert "folds are random" in result["warnings"][0]


@pytest.mark.parametrize("name", ["occupancy", "expertise", "skill", "confusion", "distribution"])
def test_each_analysis_prints_tables_and_draws_a_plot(name, tits, birds, tmp_path):
    arguments, shown = {
        "occupancy": ([tits[0], "--species", "Marsh Tit"], "standard error"),
        "expertise": ([birds[0]], "novice detection"),
        "skill": ([birds[0]], "species per hour"),
        "confusion": ([tits[0]], "Coal [b]Tit"),
        "distribution": ([tits[0], "--occupancy", "a", "--orders", 2], "Willow $Tit$"),
    }[name]

    printed = run(name, *arguments, "--plot", tmp_path / "plot.png").stdout

    assert shown in printed
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_that_cannot_be_written_is_refused_before_the_fit(tits):
    assert "must end in" in run("confusion", tits[0], "--plot", "plot.bmp").stderr


def test_stored_checklists_are_analysed_after_the_verdicts_and_corrections_are_evidence(client):
    client.put("/programs/birds", json={"kind": "checklist"}).raise_for_status()
    program = {"program": "birds"}
    for number in range(8):
        body = {"observer": "mina", "site": f"s{number // 2}", "complete": number < 7}
        species = [{"name": "Willow Tit"}] + [{"name": "Marsh Tit"}] * (number == 0)
        stored = client.post("/checklists", params=program, json=body | {"species": species}).json()
        if number >= 4:
            review = {"verdict": "corrected", "true_species": "Marsh Tit"}
            client.post(
                f"/observations/{quote(stored['species'][0]['id'], safe='')}/review",
                params=program,
                json=review,
            ).raise_for_status()

    occupancy = analyze("occupancy", "--program", "birds", "--species", "Willow Tit")
    pair = analyze("confusion", "--program", "birds")["confusions"][0]

    assert (occupancy["visits"], occupancy["sites_with_a_report"]) == (7, 2)
    assert "1 of 8 checklists, which are incomplete" in occupancy["warnings"][0]
    assert [pair[key] for key in ("present", "reported", "corrections", "selected")] == [
        "Marsh Tit",
        "Willow Tit",
        4,
        True,
    ]


def test_a_program_of_readings_is_refused_in_one_line(database_url):
    done = run_command(database_url, "analyze", "skill")

    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("Error: Program 'rainfall' takes readings")

from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.common.problems import Refusal, Unavailable
from app.core.programs import service as programs
from app.core.training.startup import open_database
from app.exchange.forms import erasure, kobo, receiving
from app.exchange.forms.mapping import Visit
from app.exchange.forms.schemas import Mapping
from app.storage.database import to_json
from tests.support.api import key_for, listed, ok, refused, review

ENDPOINT = "/forms/kobo/submissions"
FIELDS = {"observer": "who/name", "value": "rain/amount"}


def submission(amount="12.5", id="u1", **changes):
    return {
        "_id": 71,
        "_uuid": id,
        "meta/instanceID": f"uuid:{id}",
        "meta/rootUuid": f"uuid:{id}",
        "_submission_time": "2026-07-14T01:20:00",
        "_submitted_by": None,
        "_geolocation": [27.7, 85.3],
        "_attachments": [],
        "_validation_status": {},
        "who/name": "007",
        "rain/amount": amount,
    } | changes


def edit(amount, version, replaces):
    return submission(amount, _uuid=version) | {"meta/deprecatedID": f"uuid:{replaces}"}


def post(client, content):
    return ok(client.post(ENDPOINT, json=content))["status"]


def map_fields(client, **fields):
    ok(client.put("/forms/kobo", json={"fields": FIELDS | fields}))


def unread(client):
    return ok(client.get("/forms/unread"))["items"]


def test_a_submission_becomes_a_scored_observation(client):
    ok(client.put("/programs/rainfall", json={"timezone": "Asia/Kathmandu"}))
    map_fields(client, event="gauge", characteristics={"education": "who/school"})
    assert post(client, submission(gauge="g3") | {"who/school": "bachelor"}) == "stored"
    stored = ok(client.get("/observations/u1"))
    assert (stored["observer"], stored["value"], stored["event"]) == ("007", 12.5, "g3")
    assert (stored["latitude"], stored["longitude"]) == (27.7, 85.3)
    assert stored["observed_at"] == "2026-07-14T07:05:00+05:45"
    assert ok(client.get("/observers/007"))["characteristics"] == {"education": "bachelor"}


def test_retries_at_the_same_moment_store_one(client):
    map_fields(client)
    with ThreadPoolExecutor(4) as pool:
        statuses = pool.map(lambda _: post(client, submission()), range(4))
    assert sorted(statuses) == ["duplicate", "duplicate", "duplicate", "stored"]
    assert len(listed(client)) == 1


def test_an_edit_replaces_the_value_and_no_late_retry_undoes_it(client):
    map_fields(client)
    post(client, submission("1"))
    review(client, "u1")
    assert [post(client, one) for one in (edit("2", "u2", "u1"), edit("3", "u3", "u2"))] == ["edited"] * 2
    assert [post(client, one) for one in (submission("1"), edit("2", "u2", "u1"))] == ["duplicate"] * 2
    [stored] = listed(client)
    assert (stored["value"], stored["review"]) == (3, None)


def test_what_cannot_be_read_is_kept_once_and_read_after_the_mapping_is_mended(client):
    content = submission(phonenumber="555 0100")
    assert [post(client, content), post(client, content)] == ["unread", "duplicate"]
    post(client, submission("NaN", id="u2"))
    kept = unread(client)[1]
    assert kept["cause"] == "observer: no question is mapped to it. It has: who/name, rain/amount."
    assert kept["answers"]["rain/amount"] == "12.5"
    assert "555" not in str(kept)

    map_fields(client)
    assert ok(client.post("/forms/unread/retry")) == {"read": 1, "unread": 1}
    assert [one["id"] for one in listed(client)] == ["u1"]
    [left] = unread(client)
    assert left["cause"] == "value: the question 'rain/amount' has no answer"
    ok(client.delete(f"/forms/unread/{left['id']}"))
    assert post(client, submission("NaN", id="u2")) == "duplicate"
    assert ok(client.get("/forms"))["unread"] == 0


def test_erasing_a_person_removes_their_unread_submissions_and_bars_old_ones(client, database):
    post(client, submission())
    post(client, submission(id="u2") | {"who/name": "bir"})
    post(client, submission(id="u6", _submitted_by="shared") | {"who/name": "asha"})
    with database.write() as connection:
        erasure.erase(connection, programs.find(connection), "007", 1_790_000_000)
        erasure.erase(connection, programs.find(connection), "asha", 1_790_000_000)
    assert [one["submission_id"] for one in unread(client)] == ["u2"]
    assert post(client, submission(id="u3")) == "ignored"
    map_fields(client)
    assert post(client, submission(id="u4")) == "ignored"
    assert post(client, submission(id="u5", _submission_time="2026-12-01T00:00:00")) == "stored"


class TestOnOneDatabase:
    @pytest.fixture
    def database_url(self, sqlite_url):
        return sqlite_url

    def test_the_key_may_be_the_password_of_basic_auth(self, client):
        def post_with(password):
            return client.post(ENDPOINT, json=submission(observer="asha"), auth=("kobo", password))

        submitter, reviewer = (
            key_for(client, role)["Authorization"][7:] for role in ("submitter", "reviewer")
        )
        refused(post_with("wrong"), 401)
        refused(client.post(ENDPOINT, json={}, headers={"Authorization": "Basic ?!a"}), 401)
        refused(post_with(reviewer), 403)
        assert ok(post_with(submitter))["status"] == "stored"
        refused(client.get("/changes", auth=("kobo", submitter)), 401)

    def test_a_passing_fault_is_a_503_and_the_retry_is_stored(self, client, monkeypatch):
        def fail(*_, **__):
            raise Unavailable("The database is not available just now.")

        map_fields(client)
        with monkeypatch.context() as patch:
            patch.setattr(receiving, "submit", fail)
            refused(client.post(ENDPOINT, json=submission()), 503)
        assert post(client, submission()) == "stored"

    def test_another_submission_with_the_same_uuid_overwrites_nothing(self, client):
        map_fields(client)
        assert [post(client, submission(amount)) for amount in "123"] == ["stored", "unread", "unread"]
        assert ok(client.post("/forms/unread/retry")) == {"read": 0, "unread": 2}
        assert listed(client)[0]["value"] == 1

    def test_edits_posted_in_any_order_leave_the_last(self, client):
        map_fields(client)
        for number, order in enumerate([*permutations((1, 2, 3)), (1, 4, 2, 3), (1, 2, 4, 3), (4, 1, 3, 2)]):
            for revision in order:
                chain = {
                    "_uuid": f"{number}r{revision}",
                    "meta/deprecatedID": f"uuid:{number}r{revision - 1}",
                }
                post(client, submission(str(revision), f"{number}r1") | (chain if revision > 1 else {}))
            assert ok(client.get(f"/observations/{number}r1"))["value"] == max(order), order

    def test_people_whom_enketo_does_not_know_are_not_one_observer(self, client):
        unknown = {"username": "username not found", "deviceid": "deviceid not found"}
        assert post(client, submission(**unknown)) == "unread"
        assert unread(client)[0]["cause"] == "observer: the question 'username' has no answer"
        assert post(client, submission(id="u2", _submitted_by="bir", **unknown)) == "stored"
        for question in unknown:
            map_fields(client, observer=question)
            assert post(client, submission(id=question, _submitted_by="bir", **unknown)) == "unread"
        map_fields(client, observer="username")
        export = "username;rain/amount;_uuid;_submission_time\nusername not found;4;u9;2026-07-14T01:20:00\n"
        assert ok(client.post("/imports", content=export))["refused"] == 1
        assert [one["observer"] for one in listed(client)] == ["bir"]

    def test_an_edit_in_kobo_mends_an_unread_submission(self, client):
        map_fields(client)
        assert [post(client, submission("lots")), post(client, edit("40", "u2", "u1"))] == [
            "unread",
            "stored",
        ]
        assert unread(client) == []

    def test_an_export_that_overlaps_what_was_posted_doubles_nothing(self, client):
        map_fields(client)
        post(client, submission())
        export = (
            "who/name;rain/amount;spot;_spot_latitude;_spot_longitude;_uuid;_submission_time;meta/rootUuid\n"
            "007;12.5;27.7 85.3 0 0;27.7;85.3;u1;2026-07-14T01:20:00;uuid:u1\n"
            "007;4;27.7 85.3 0 0;27.7;85.3;u2;2026-07-14T01:20:00;uuid:u2\n"
        )
        report = ok(client.post("/imports", content=export, headers={"Content-Type": "text/csv"}))
        assert (report["stored"], report["duplicate"]) == (1, 1)
        assert post(client, submission("4", id="u2")) == "duplicate"

    def test_a_submission_with_no_id_is_kept_with_advice(self, client):
        map_fields(client)
        assert post(client, {"who/name": "asha", "rain/amount": "3"}) == "unread"
        assert unread(client)[0]["cause"] == kobo.NO_ID

    def test_only_an_admin_maps_fields_or_sees_what_is_unread(self, client):
        for role in ("submitter", "reviewer"):
            headers = key_for(client, role)
            refused(client.put("/forms/kobo", json={}, headers=headers), 403)
            refused(client.get("/forms/unread", headers=headers), 403)
        assert "cannot be converted" in refused(client.put("/forms/kobo", json={"unit": "kg"}), 422)


@pytest.fixture(scope="module")
def read(sqlite_template):
    database = open_database(f"sqlite:///{sqlite_template}")
    with database.read() as connection:
        program = programs.find(connection)
    database.engine.dispose()

    def read(content, numbers_in=None, **fields):
        mapping = Mapping(fields=FIELDS | fields, unit=numbers_in)
        answered, faults = Visit(kobo.submission_of(content, 0), mapping, program).read()
        if faults:
            raise Refusal("; ".join(faults))
        return answered[0].reading

    return read


@pytest.mark.parametrize("amount", ["12,5", "१२.५", "١٢٫٥", " 12.5 ", "12.5 mm", "1.25 cm", 12.5])
def test_a_value_is_read_as_people_type_it(read, amount):
    assert read(submission(amount)).value == 12.5


def test_units_traces_times_and_places_are_read(read):
    assert read(submission("0.5"), numbers_in="in").value == 12.7
    assert read(submission("T")).qualifier == "trace"
    timed = read(submission(date="2026-07-13", time="07:00:00.000+05:45"))
    assert timed.observed_at.isoformat() == "2026-07-13T07:00:00+05:45"
    assert read(submission(date="13/07/2026")).observed_at.month == 7
    assert read(submission(_geolocation=[None, None])).latitude is None
    assert read(submission(_geolocation=[0, 0])).latitude is None
    assert read(submission(spot="-1.5 36.8 1700 4"), location="spot").longitude == 36.8
    assert read(submission(latitude="1.5", longitude="2")).latitude == 1.5
    assert read(submission(sat="22", sd="8"), prior_mean="sat", prior_sd="sd").prior.mean == 22


def test_a_form_reads_places_and_priors_as_a_file_does(read):
    assert read(submission(latitude="0", longitude="0", _geolocation=[None, None])).latitude is None
    assert read(submission(latitude="43.4°", longitude="72 W")).longitude == -72
    assert read(submission(latitude="43,412", longitude="7,125")).longitude == 7.125
    prior = read(submission(sat="2.2", sd="0.8"), numbers_in="cm", prior_mean="sat", prior_sd="sd").prior
    assert (prior.mean, prior.sd) == (22, 8)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (submission("1,250"), "value: '1,250' is ambiguous"),
        (submission("-9999"), "has no answer"),
        (submission(float("nan")), "has no answer"),
        (submission("3 kg"), "cannot be converted"),
        (submission(date="03/04/2026"), "observed_at: '03/04/2026' is ambiguous"),
        (submission(_geolocation=[127.7, 85.3]), "latitude"),
        (submission() | {"a/date": "2026-07-01", "b/date": "2026-07-02"}, "could be 'a/date' or 'b/date'"),
    ],
)
def test_what_is_unclear_is_never_guessed(read, content, cause):
    with pytest.raises(Refusal, match=cause):
        read(content)


def test_a_mapped_unit_or_time_that_is_absent_is_not_assumed(read):
    for field in ("unit", "observed_at"):
        with pytest.raises(Refusal, match=f"{field}: 'misspelt' is not among its answers"):
            read(submission(), **{field: "misspelt"})
    assert read(submission("0"), unit="skipped").value == 0
    assert read(submission(scale="cm"), unit="scale").value == 125
    assert read(submission(unit="north", event="storm"), unit="-", numbers_in="mm").event is None


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=5,
)


@given(
    st.dictionaries(st.sampled_from([*submission(), "date", "time", "unit", "event"]), ANY_JSON, max_size=3)
)
def test_any_json_is_read_or_can_be_kept(read, changes):
    content = submission() | changes
    assert "\\u0000" not in to_json(kobo.submission_of(content, 0))
    try:
        assert read(content).observer
    except Refusal as refusal:
        assert str(refusal)

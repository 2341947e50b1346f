import os
import signal
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg
from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import ok, refused, review, score, verify_rain
from tests.support.load import Load
from tests.support.processes import Process, Server, eventually, linux_only


def test_two_replicas_and_two_workers_act_as_one_service(postgres_url):
    with ExitStack() as stack:
        servers = [stack.enter_context(Server(postgres_url, "--no-worker")) for _ in range(2)]
        one, two = (server.client for server in servers)

        # Readings of one event meet.
        score(one, 154, "asha", id="wrong", event="e")
        for observer in ("bir", "chandra"):
            score(two, 15, observer, event="e")
        eventually(lambda: round(ok(one.get("/observations/wrong"))["score"]["true_value"]["mode"]) == 15)

        # A verdict reaches both.
        review(one, "wrong", "corrected", true_value=15)
        assert ok(two.get("/observations/wrong"))["review"]["true_value"] == 15
        assert ok(two.get("/observers/asha")) == ok(one.get("/observers/asha"))

        # So does the end of a key.
        key = ok(one.post("/keys", json={"role": "reviewer"}))
        headers = {"Authorization": f"Bearer {key['key']}"}
        ok(two.get("/observations/wrong", headers=headers))
        ok(one.delete(f"/keys/{key['id']}"))
        refused(one.get("/observations/wrong", headers=headers), 401)
        eventually(lambda: two.get("/observations/wrong", headers=headers).status_code == 401)

        # The schedule comes round every second on both workers, and the new data is trained on once.
        verify_rain(one, 100)  # too few to compare models on, so the new one goes live
        workers = [
            stack.enter_context(
                Process(postgres_url, "worker", worker_name=name, retrain_schedule="* * * * * *")
            )
            for name in ("one", "two")
        ]
        eventually(lambda: all("worker started" in worker.output() for worker in workers))
        eventually(lambda: any("training finished" in worker.output() for worker in workers))
        rounds = scheduled_rounds(postgres_url)
        eventually(lambda: scheduled_rounds(postgres_url) >= rounds + 3)
        (training,) = ok(two.get("/trainings"))["items"]
        assert (training["cause"], training["activated"]) == ("schedule", True)
        assert sum(worker.output().count("training finished") for worker in workers) == 1
        assert [score(client)["model_version"] for client in (one, two)] == [training["model_version"]] * 2

        with Load(*(server.url for server in servers)) as load:
            load.goes_on()
        load.assert_stored_once(postgres_url)


def scheduled_rounds(url):
    with psycopg.connect(url) as connection:
        query = "SELECT count(*) FROM dbos.workflow_status WHERE name = 'retrain' AND status = 'SUCCESS'"
        return connection.execute(query).fetchone()[0]


@linux_only
def test_several_processes_share_a_port_their_metrics_and_their_fate(sqlite_url):
    def scores_counted():
        families = text_string_to_metric_families(server.client.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        wanted = {"method": "POST", "route": "/score", "status": "200"}
        return sum(one.value for one in samples if one.name.endswith("_count") and one.labels == wanted)

    def both_have_answered():
        answers.append(score(server.client))
        # A process maps its file of counts when it first counts.
        return all("histogram_" in Path(f"/proc/{id}/maps").read_text() for id in processes)

    def is_closed():
        try:
            httpx.get(f"{server.url}/health", timeout=60)
        except httpx.TransportError as error:
            return isinstance(error, httpx.ConnectError)

    with Server(sqlite_url, "--no-worker", "--workers", "2") as server:
        server.client.headers["Connection"] = "close"
        processes = server.children("spawn_main")
        assert len(processes) == 2
        answers = []
        eventually(both_have_answered)
        eventually(lambda: scores_counted() == len(answers))

        with Load(server.url) as load:
            load.goes_on()
            os.kill(processes[0], signal.SIGKILL)
            load.goes_on()
            load.until(lambda: server.output().count("Database:") == 3)
        load.assert_stored_once(sqlite_url)

        server.process.kill()
        eventually(is_closed)

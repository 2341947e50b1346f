import socket
import subprocess
import sys

import pytest

from tests.support.processes import Process, environment, free_port


def refusal(database_url, *arguments, **settings):
    with Process(database_url, *arguments, **settings) as process:
        assert process.process.wait(120) == 1
        (line,) = process.output().splitlines()
        return line


def test_a_taken_port_is_one_line_and_makes_no_database(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        assert f"Port {port} is taken" in refusal(
            f"sqlite:///{tmp_path}/new.db", "serve", "--port", str(port)
        )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("command", "name", "value"),
    [
        ("serve", "retrain_schedule", "nightly"),
        ("worker", "retrain_schedule", "0 0 30 2 *"),
        ("serve", "requests_per_minute", "many"),
    ],
)
def test_a_bad_setting_is_one_line_that_names_it(sqlite_url, command, name, value):
    port = ["--port", str(free_port())] if command == "serve" else []
    assert f"FIELDCHECK_{name.upper()}:" in refusal(sqlite_url, command, *port, **{name: value})


def test_an_unreachable_database_is_one_line_without_the_password():
    url = f"postgresql://asha:hunter2@127.0.0.1:{free_port()}/fieldcheck"
    line = refusal(url, "serve", "--port", str(free_port()))
    assert "Connection refused" in line and "hunter2" not in line


def test_under_plain_uvicorn_a_refused_start_has_no_traceback():
    command = [sys.executable, "-m", "uvicorn", "app.main:app", "--port", str(free_port())]
    run = subprocess.run(command, env=environment("mysql://"), capture_output=True, text=True, timeout=120)
    assert run.returncode and "FIELDCHECK_DATABASE_URL must" in run.stderr and "Traceback" not in run.stderr

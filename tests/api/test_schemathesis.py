import re
import subprocess
import sys
from pathlib import Path

from tests.support.examples import FOR_CHECKLISTS, populate
from tests.support.processes import ADMIN_KEY, Server

CONFIGURATION = f"""
seed = 1
max-redirects = 0
headers = {{ Authorization = "Bearer {ADMIN_KEY}" }}
parameters = {{ "query.program" = "rainfall" }}
generation = {{ max-examples = 8, database = "none" }}

[[operations]]
include-path-regex = "^({"|".join(FOR_CHECKLISTS)})"
parameters = {{ "query.program" = "birds" }}

# It would revoke the key that all the calls use.
[[operations]]
include-name = "DELETE /keys/{{id}}"
enabled = false
"""
CALLS_OUT = "/photo$|^/forms/.*/preview$"  # they fetch from an address that a call has made up
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_generated_call_gives_a_500_or_an_answer_outside_the_schema(postgres_url, tmp_path):
    """On PostgreSQL, which refuses values that SQLite would let by."""
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    # With no worker, nothing calls the addresses that are generated for webhooks and form servers.
    with Server(postgres_url, "--no-worker") as server:
        populate(server.client)
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
        options = ["--checks", CHECKS, "--phases", "coverage,fuzzing", "--suppress-health-check", "all"]
        options += ["--exclude-path-regex", CALLS_OUT]
        run = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, timeout=1800)
        assert run.returncode == 0, run.stdout + run.stderr
        statuses = [line["status"] for line in server.lines() if line["event"] == "request"]
        assert sum(status < 300 for status in statuses) > 500
        assert not any(re.search(CALLS_OUT, line.get("route", "")) for line in server.lines())

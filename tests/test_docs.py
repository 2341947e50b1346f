"""The manual's `sh` examples are run, and its links followed. A `console` block is only shown."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import ADMIN_KEY, Server, environment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PRELUDE = f"""
set -euo pipefail
fieldcheck() {{ "{sys.executable}" -m app.cli "$@"; }}
curl() {{ command curl --silent --show-error --fail "$@"; }}
"""


def examples(page):
    return re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
def test_a_pages_examples_run(page, sqlite_url, tmp_path):
    with Server(sqlite_url, "--no-worker") as server:
        variables = environment(sqlite_url) | {"URL": server.url, "ADMIN_KEY": ADMIN_KEY}
        script = PRELUDE + "\n".join(examples(page))
        result = subprocess.run(
            ["bash", "-c", script], env=variables, cwd=tmp_path, capture_output=True, text=True
        )
    assert result.returncode == 0, result.stdout[-1000:] + result.stderr


def shortened(answer, shown):
    """The answer with only the keys, items and decimals that are shown."""
    if isinstance(shown, dict):
        return {key: shortened(answer[key], part) for key, part in shown.items()}
    if isinstance(shown, list):
        return [shortened(*pair) for pair in zip(answer, shown, strict=False)]
    return round(answer, len(str(shown).partition(".")[2])) if isinstance(shown, float) else answer


def test_the_readme_prints_the_answer_that_its_request_gets(client):
    text = PAGES[0].read_text()
    request, shown = (
        json.loads(re.search(form, text, re.DOTALL)[1]) for form in ("-d '(.*?)'", "```json(.*?)```")
    )
    assert shortened(client.post("/score", json=request).json(), shown) == shown


def test_every_link_leads_to_a_file_and_every_page_is_linked():
    linked = {
        (page.parent / target).resolve()
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    }
    assert [path for path in linked if not path.exists()] == []
    assert set(PAGES[1:]) - linked == set()

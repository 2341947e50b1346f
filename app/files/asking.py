"""Asking for an option. The message ends in a set form, which commands and pages reword."""

import re

from app.common.problems import Refusal

_FIX = re.compile(r"Set the option (\w+) to (.+)\.$", re.DOTALL)


def fix(option: str, value: str) -> str:
    return f"Set the option {option} to {value}."


def ask(cause: str, option: str, value: str) -> Refusal:
    return Refusal(f"{cause} {fix(option, value)}", field=option)


def for_command(message: str) -> str:
    return _FIX.sub(lambda found: f"Pass --{found[1].replace('_', '-')} {found[2]}.", message)


def for_page(message: str, controls: dict[str, str]) -> str:
    """`controls` has what to do on the page in place of each option."""
    return _FIX.sub(lambda found: controls.get(found[1], found[0]), message)

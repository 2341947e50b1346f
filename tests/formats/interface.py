"""The names that users' programs and scripts rely on."""

from typer.main import get_command

from app.cli.main import cli
from app.common.settings import Settings
from app.main import app


def names():
    """A line for each call, parameter, field, command, option and variable."""
    described = app.openapi()
    found = {f"FIELDCHECK_{name.upper()}" for name in Settings.model_fields}
    for path, calls in described["paths"].items():
        for method, call in calls.items():
            where = f"{method.upper()} {path}"
            found |= {where, *(f"{where} ?{one['name']}" for one in call.get("parameters", ()))}
            answers = [answer for status, answer in call["responses"].items() if status.startswith("2")]
            for side, parts in (("takes", [call.get("requestBody", {})]), ("gives", answers)):
                for part in parts:
                    schema = part.get("content", {}).get("application/json", {}).get("schema", {})
                    found.update(_fields(f"{where} {side} ", schema, described["components"]["schemas"]))
    return sorted(found.union(_options("fieldcheck", get_command(cli))))


def _fields(where, schema, schemas):
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    yield from (f"{where}={choice}" for choice in schema.get("enum", ()))
    for part in (*schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        yield from _fields(where, part, schemas)
    for name, part in schema.get("properties", {}).items():
        yield f"{where}.{name}"
        yield from _fields(f"{where}.{name}", part, schemas)


def _options(where, command):
    yield where
    for parameter in command.params:
        yield from (f"{where} {name}" for name in parameter.opts + parameter.secondary_opts if name[0] == "-")
    for name, part in getattr(command, "commands", {}).items():
        yield from _options(f"{where} {name}", part)

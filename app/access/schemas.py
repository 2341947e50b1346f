from typing import Any, Literal

from pydantic import ConfigDict

from app.fields import Id, Input, Output

Role = Literal["submitter", "reviewer", "admin"]


class NewKey(Input):
    model_config = ConfigDict(json_schema_extra={"examples": [{"role": "submitter", "name": "android app"}]})

    role: Role
    name: Id | None = None


class KeyOut(Output):
    id: int
    role: Role
    name: str
    program: str | None
    created_at: str
    revoked_at: str | None


class NewKeyOut(KeyOut):
    key: str


class ActionOut(Output):
    id: int
    key_id: int | None
    key_name: str | None
    program: str | None
    action: str
    details: dict[str, Any]
    created_at: str

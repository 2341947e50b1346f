from typing import Any, Literal, Self

from pydantic import Field, model_validator

from app.common.fields import Id, Input, Output, example

Role = Literal["submitter", "reviewer", "admin"]


class NewKey(Input):
    model_config = example({"role": "submitter", "name": "android app"})

    role: Role
    name: Id | None = None
    app: Id | None = Field(
        default=None, description="Whose data a submitter's key reaches. By default, its name."
    )

    @model_validator(mode="after")
    def app_goes_with_submitter(self) -> Self:
        if self.app and self.role != "submitter":
            raise ValueError("app goes only with the role `submitter`")
        return self


class KeyOut(Output):
    id: int
    role: Role
    name: str
    app: str | None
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

from typing import Annotated, Literal, get_args

from pydantic import Field, StrictBool

from app.common.fields import Id, Input, Output, example
from app.common.remote import Address
from app.core.programs.changes import Type

TYPES: tuple[Type, ...] = get_args(Type)

Types = Annotated[list[Type], Field(min_length=1, max_length=len(TYPES))]
Status = Literal["pending", "delivered", "failed", "dropped"]


class NewWebhook(Input):
    model_config = example({"url": "https://app.example/fieldcheck", "name": "our app"})

    url: Address
    name: Id | None = None
    types: Types = Field(default=list(TYPES))


class WebhookChange(Input):
    model_config = example({"enabled": False})

    url: Address | None = None
    name: Id | None = None
    types: Types | None = None
    enabled: StrictBool | None = None


class WebhookOut(Output):
    id: int
    name: str
    origin: str = Field(description="The start of its address. The rest may hold a token, so is not shown.")
    types: list[Type]
    enabled: bool
    pending: int = Field(description="Messages that it is owed.")
    failed: int
    error: str | None = Field(description="Why its latest attempt failed.")
    created_at: str


class NewWebhookOut(WebhookOut):
    secret: str


class AttemptOut(Output):
    at: str
    status_code: int | None
    error: str | None


class DeliveryOut(Output):
    id: int
    message_id: str = Field(description="The `webhook-id` header.")
    change_id: int | None
    type: str
    status: Status
    attempts: list[AttemptOut]
    next_attempt_at: str | None
    created_at: str


class ResendingOut(Output):
    deliveries: int

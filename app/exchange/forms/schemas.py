from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StrictBool,
    StringConstraints,
    model_validator,
)

from app.common import limits
from app.common.fields import Amount, Id, Input, Output, Text, example
from app.common.remote import Address, read_address

Service = Literal["kobo", "odk"]
Status = Literal["stored", "edited", "duplicate", "ignored", "withdrawn", "unread"]


def _server(address: str) -> str:
    url = read_address(address)
    if url.userinfo or url.query or url.fragment:
        raise ValueError("must be the server's own address, with no password, `?` or `#` in it")
    return address.rstrip("/?#")


Server = Annotated[Address, AfterValidator(_server)]
Token = Annotated[str, StringConstraints(strip_whitespace=True, max_length=500, pattern=r"^\s*[!-~]+\s*$")]


class Fields(Input):
    """The question that answers each field, by its name or path. One left out goes by its usual names."""

    observer: Id | None = None
    value: Id | None = None
    quantity: Id | None = Field(default=None, description="A question whose answer is the value's quantity.")
    unit: Id | None = Field(default=None, description="A question whose answer is the value's unit.")
    observed_at: Id | None = None
    time: Id | None = Field(default=None, description="The time of day, where `observed_at` is a date.")
    event: Id | None = None
    site: Id | None = None
    depth: Id | None = None
    replicate: Id | None = None
    location: Id | None = Field(default=None, description="A geopoint.")
    latitude: Id | None = Field(default=None, description="With `longitude`, where there is no geopoint.")
    longitude: Id | None = None
    photo: Id | None = None
    prior_mean: Id | None = None
    prior_sd: Id | None = None
    characteristics: dict[Id, Id] = Field(default={}, max_length=limits.CHARACTERISTICS)

    def questions(self) -> list[str]:
        named = (getattr(self, name) for name in Fields.model_fields if name != "characteristics")
        return [*filter(None, named), *self.characteristics.values()]


class Question(Input):
    """One that is answered with a quantity's value."""

    question: Id
    unit: Id | None = Field(default=None, description="What it is answered in, if not the quantity's unit.")
    depth: Annotated[Amount, Field(ge=0)] | Id | None = Field(
        default=None, description="A number, or the question that gives it, in place of the field `depth`."
    )
    replicate: Id | None = Field(default=None, description="A label, in place of the field `replicate`.")


def _listed(given: Any) -> Any:
    every = given if isinstance(given, list) else [given]
    return [{"question": one} if isinstance(one, str) else one for one in every]


Questions = Annotated[
    list[Question],
    Field(min_length=1, max_length=limits.QUANTITIES),
    BeforeValidator(_listed, json_schema_input_type=Id | Question | list[Id | Question]),
]


class Mapping(Input):
    fields: Fields = Fields()
    quantities: dict[Id, Questions] = Field(
        default={},
        max_length=limits.QUANTITIES,
        description="Each quantity's question, or several. One left out takes the question of its name.",
    )
    unit: Id | None = Field(
        default=None, description="What `value` is answered in, if not its quantity's unit."
    )
    depth_unit: Id | None = Field(default=None, description="What depths are in, if not metres.")


class Settings(Mapping):
    queue_history: StrictBool = Field(
        default=False, description="Let old submissions join the review queue too."
    )


class KoboSettings(Settings):
    """With `url`, `form` and `token` it is polled, and its photos are shown. Without, it can only post."""

    model_config = example({"fields": {"observer": "who/name", "value": "rain/amount"}})

    url: Server | None = None
    form: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9]{1,100}$")] | None = Field(
        None, description="The project's id, as in its address after /forms/."
    )
    token: Token | None = Field(default=None, repr=False, description="Left out, the one given before.")

    @model_validator(mode="after")
    def whole_address(self) -> Self:
        if bool(self.url) != bool(self.form) or (self.token and not self.url):
            raise ValueError("url, form and token go together")
        return self


class OdkSettings(Settings):
    model_config = example(
        {
            "url": "https://central.example",
            "project": 1,
            "form": "rainfall",
            "email": "viewer@example.org",
            "password": "the viewer's password",
            "fields": {"observer": "who/name", "value": "rain/amount"},
        }
    )

    url: Server
    project: int = Field(ge=1, lt=2**31)
    form: Id
    email: Id
    password: Text | None = Field(default=None, repr=False, description="Left out, the one given before.")


class FormOut(Output):
    """Also its settings, but never the token or password."""

    service: Service
    has_secret: bool
    status: Literal["posts_only", "waiting", "working", "failing", "stalled", "paused"]
    submissions: int = Field(description="How many have been taken.")
    cleared: int = Field(description="How many left the server in bulk, and so were not withdrawn.")
    polled_at: str | None
    error: str | None = Field(description="Why the last poll failed.")


class FormsOut(Output):
    kobo: FormOut | None
    odk: FormOut | None
    unread: int


class TakenOut(Output):
    id: str
    status: Status
    cause: str | None = Field(description="Why it could not be read.")


class UnreadOut(Output):
    id: int
    service: Service
    submission_id: str
    cause: str
    answers: dict[str, Any]
    received_at: str


class RetriedOut(Output):
    read: int
    unread: int


class PreviewedOut(Output):
    id: str
    submitted_at: str
    rejected: bool
    cause: str | None = Field(description="Why it, or some of its answers, could not be read.")
    readings: list[dict[str, Any]] = Field(description="As they would be stored.")


class QuestionOut(Output):
    path: str
    example: str | None
    use: str | None = Field(description="The field or quantity that it is taken for.")


class PreviewOut(Output):
    submissions: list[PreviewedOut]
    questions: list[QuestionOut]
    warnings: list[str]


class UndoneOut(Output):
    observations: int
    training: int | None

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, StrictBool, StringConstraints, model_validator

from app.common import limits
from app.common.fields import Id, Input, Output, Text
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
    unit: Id | None = Field(default=None, description="A question whose answer is the value's unit.")
    observed_at: Id | None = None
    time: Id | None = Field(default=None, description="The time of day, where `observed_at` is a date.")
    event: Id | None = None
    location: Id | None = Field(default=None, description="A geopoint.")
    latitude: Id | None = Field(default=None, description="With `longitude`, where there is no geopoint.")
    longitude: Id | None = None
    photo: Id | None = None
    prior_mean: Id | None = None
    prior_sd: Id | None = None
    characteristics: dict[Id, Id] = Field(default={}, max_length=limits.CHARACTERISTICS)


class Mapping(Input):
    fields: Fields = Fields()
    unit: Id | None = Field(
        default=None, description="What the form's numbers are in, if not the program's unit."
    )


class KoboSettings(Mapping):
    """`url`, `form` and `token` are needed only to show photos."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"fields": {"observer": "who/name", "value": "rain/amount"}}]}
    )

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


class OdkSettings(Mapping):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "url": "https://central.example",
                    "project": 1,
                    "form": "rainfall",
                    "email": "viewer@example.org",
                    "password": "the viewer's password",
                    "fields": {"observer": "who/name", "value": "rain/amount"},
                }
            ]
        }
    )

    url: Server
    project: int = Field(ge=1, lt=2**31)
    form: Id
    email: Id
    password: Text | None = Field(default=None, repr=False, description="Left out, the one given before.")
    queue_history: StrictBool = Field(
        default=False, description="Let old submissions join the review queue too."
    )


class FormOut(Output):
    """Also its settings, but never the token or password."""

    service: Service
    has_secret: bool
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

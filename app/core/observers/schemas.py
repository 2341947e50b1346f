from app.common.fields import Characteristics, Input, Output, example


class Description(Input):
    model_config = example({"characteristics": {"education": "bachelor"}})

    characteristics: Characteristics


class Counts(Output):
    observations: int
    flagged: int
    reviewed: int
    checked: int
    verified: int
    errors: int


class MessageOut(Output):
    id: str
    message: str | None


class ObserverOut(MessageOut):
    """Also what the active model makes of them, such as `community`, `error_types` and `habits`."""

    characteristics: dict[str, str]
    counts: Counts

from pydantic import BaseModel, Field, StrictBool

from app.common.fields import Id, Input, example


class Erasure(Input):
    model_config = example({"observer": "asha", "dry_run": True})

    observer: Id
    dry_run: StrictBool = Field(False, description="Only say what an erasure would leave.")


class Mention(BaseModel):
    """One kind of place that may still hold the name."""

    place: str
    count: int
    examples: list[str] = Field(description="The ids or names of the first few.")
    remedy: str


class Erased(BaseModel):
    left: list[Mention] = Field(description="What cannot be removed safely, for an admin to look at.")

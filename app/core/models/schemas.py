from typing import Any, Literal

from pydantic import Field

from app.common.fields import Output


class TrainingOut(Output):
    id: int
    status: Literal["queued", "running", "succeeded", "failed"]
    cause: str
    progress: float
    step: str | None
    model_version: int | None
    activated: bool | None
    reason: str | None = Field(description="Why it was activated or not, or why it failed.")
    comparison: dict[str, Any] | None
    created_at: str
    started_at: str | None
    finished_at: str | None


class ModelOut(Output):
    """Also the model's own figures, such as `error_types` and `communities`."""

    version: int
    method: str
    trained: bool
    active: bool
    held: bool = Field(description="Whether a rollback keeps it active.")
    barred: str | None = Field(description="Why it cannot be made active.")
    created_at: str

"""Settings, from the environment."""

import socket
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.common.problems import Refusal


def _cron(schedule: str) -> str:
    from croniter import croniter

    if not croniter.is_valid(schedule, second_at_beginning=True, strict=True):
        raise ValueError("must be a cron schedule, such as `0 3 * * *` for 03:00 UTC each day")
    return schedule


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FIELDCHECK_", env_ignore_empty=True)

    database_url: str = "sqlite:///fieldcheck.db"
    admin_key: SecretStr | None = None
    retrain_schedule: Annotated[str, AfterValidator(_cron)] = Field(
        default="0 * * * *", validate_default=False
    )
    worker_name: str = Field(default_factory=socket.gethostname)
    requests_per_minute: int = Field(default=600_000, gt=0)


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        causes = [
            f"FIELDCHECK_{item['field'].upper()}: {item['message']}" for item in Refusal.of(error).errors
        ]
        raise Refusal("; ".join(causes)) from None

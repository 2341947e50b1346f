"""Settings, from the environment."""

import socket

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.problems import Refusal


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FIELDCHECK_", env_ignore_empty=True)

    database_url: str = "sqlite:///fieldcheck.db"
    admin_key: SecretStr | None = None
    retrain_schedule: str = "0 * * * *"
    worker_name: str = Field(default_factory=socket.gethostname)
    requests_per_minute: int = Field(default=600_000, gt=0)


def read_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        causes = [f"FIELDCHECK_{str(item['loc'][0]).upper()}: {item['msg']}" for item in error.errors()]
        raise Refusal("; ".join(causes)) from None

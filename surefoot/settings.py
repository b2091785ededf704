"""Settings, from `SUREFOOT_*` variables. docs/reference/settings.md describes them."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from surefoot.exceptions import BadInputError
from surefoot.flow.fields import Duration, PositiveDuration, word
from surefoot.flow.loading import explain
from surefoot.flow.times import format_duration, parse_duration

SECRET_PREFIX = "SUREFOOT_SECRET_"
_DAY = 24 * 3600.0
LogLevel: TypeAlias = Annotated[Literal["debug", "info", "warning", "error"], word("debug", "info", "warning", "error")]


def _at_most_180_days(seconds: float) -> float:
    return parse_duration(format_duration(seconds), longest=180 * _DAY)


def _split_on(separators: str) -> BeforeValidator:
    def split(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return [part.strip() for part in re.split(separators, value) if part.strip()]

    return BeforeValidator(split)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SUREFOOT_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("surefoot"))
    database_url: SecretStr | None = None
    encryption_key: SecretStr | None = None
    new_encryption_key: SecretStr | None = None
    metrics_token: SecretStr | None = None
    plugins: Annotated[list[Path], NoDecode, _split_on("[,:]")] = []
    files_dir: Path = Field(default_factory=Path.cwd)
    allow_hosts: Annotated[list[str], NoDecode, _split_on(r"[,\s]")] = []
    public_url: str = "http://127.0.0.1:8080"
    temporal_ui_url: str | None = None
    task_queue: str = "surefoot"
    data_converter: str | None = None
    temporal_bin: Path | None = None
    shutdown_grace: Duration = 60.0
    heartbeat_timeout: Annotated[Duration, Field(ge=6, le=600)] | None = None
    retention: Annotated[PositiveDuration, AfterValidator(_at_most_180_days)] = 30 * _DAY
    audit_retention: PositiveDuration = 365 * _DAY
    once_retention: PositiveDuration = 365 * _DAY
    expire_open_errors: bool = False
    sweep_every: Annotated[Duration, Field(ge=1)] = 60.0
    log_level: LogLevel = "info"
    log_format: Annotated[Literal["auto", "json", "text"], word("auto", "json", "text")] = "auto"

    @field_validator("home", "files_dir")
    @classmethod
    def _make_absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("allow_hosts")
    @classmethod
    def _require_hosts(cls, hosts: list[str]) -> list[str]:
        for host in hosts:
            if not re.fullmatch(r"(\*\.)?[\w.-]+(:\d+)?|\[?[\da-fA-F.:]+(\](:\d+)?|/\d+)?", host):
                raise ValueError(
                    f"`{host}` is not a host. Write a name, *.domain, an address or a network, with no scheme"
                )
        return hosts

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            problems = (explain(details) for details in error.errors())
            raise BadInputError("\n".join(f"SUREFOOT_{str(at[0]).upper()}: {why}" for at, why in problems)) from None

    def folder(self, *names: str) -> Path:
        """A folder in the home, made if need be."""
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.home.joinpath(*names).mkdir(exist_ok=True)
        except OSError as error:
            raise BadInputError(f"SUREFOOT_HOME: {self.home} cannot be used as a folder: {error.strerror}") from None
        return self.home.joinpath(*names)

    def run_lock_file(self, run_id: str) -> Path:
        """The process of a local run holds a lock on it."""
        return self.folder("runs") / f"{run_id}.lock"

    def run_url(self, run_id: str) -> str:
        return f"{self.public_url.rstrip('/')}/runs/{run_id}"

    def error_url(self, error_id: str) -> str:
        return f"{self.public_url.rstrip('/')}/errors?error={error_id}"

    def approval_url(self, wait_id: str) -> str:
        return f"{self.public_url.rstrip('/')}/approvals/{wait_id}"

    def callback_url(self, token: str) -> str:
        return f"{self.public_url.rstrip('/')}/callbacks/{token}"

"""Every setting, read from `PROPENSA_*` environment variables."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import parse_qs, urlsplit

from pydantic import ByteSize, Field, PositiveFloat, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

Size = Annotated[ByteSize, Field(gt=0)]
_NO_FILE = (None, "", ":memory:")
_CERTIFICATE_CHECKS = {"required", "optional", "none", "CERT_REQUIRED", "CERT_OPTIONAL", "CERT_NONE"}
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _memory_limit() -> ByteSize:
    """8 GiB, or less in a container: three quarters of its limit, so that the check comes before the kernel's kill."""
    limits = [8 * 2**30]
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"  # cgroups v1, and v2
        for level in (Path(group), *Path(group).parents):
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int((CGROUPS / controller / level.relative_to("/") / name).read_text()) * 3 // 4)
    return ByteSize(min(limits))


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PROPENSA_", env_ignore_empty=True)

    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    data_dir: Path = Path("propensa-data")
    api_key: SecretStr | None = None
    metrics_key: SecretStr | None = None
    cors_origins: Annotated[list[str], NoDecode] = []
    root_path: str = Field("", pattern=r"^(/[\w.~-]+)*$")
    min_cell: PositiveInt = 10
    retention_days: PositiveFloat | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    max_upload_bytes: Size = ByteSize(2**30)
    max_unpacked_bytes: Size = ByteSize(4 * 2**30)
    max_rows: PositiveInt = 10_000_000
    max_columns: PositiveInt = 2000
    max_spec_bytes: Size = ByteSize(2**20)
    max_queued_jobs: PositiveInt = 2000
    max_job_seconds: PositiveFloat = 4 * 3600
    max_job_memory: Size = Field(default_factory=_memory_limit)
    max_result_bytes: Size = ByteSize(200 * 2**20)
    max_upload_seconds: PositiveFloat = 600
    max_stall_seconds: PositiveFloat = 60
    max_upload_memory: Size = Field(default_factory=_memory_limit)

    slots: PositiveInt = 2
    job_threads: PositiveInt | None = None
    warm_up: bool = True
    lease_seconds: float = Field(20, ge=2)
    max_attempts: PositiveInt = 3
    heartbeat_file: Path | None = None

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_at_commas(cls, origins: Any) -> Any:
        return origins.replace(",", " ").split() if isinstance(origins, str) else origins

    @model_validator(mode="after")
    def _urls_fit(self) -> Self:
        try:
            backend = self.url.get_backend_name()
        except (ArgumentError, ValueError):
            backend = None
        if backend not in ("postgresql", "sqlite") or (backend == "sqlite" and self.url.database in _NO_FILE):
            raise ValueError("PROPENSA_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE")
        if self.broker_url and backend != "postgresql":
            raise ValueError("PROPENSA_BROKER_URL needs a Postgres database in PROPENSA_DATABASE_URL")
        if self.broker_url:
            broker = urlsplit(self.broker_url.get_secret_value())
            if broker.scheme not in ("redis", "rediss"):
                raise ValueError("PROPENSA_BROKER_URL must look like redis://:PASSWORD@HOST:6379/0")
            # Celery takes a word that it does not know for "none".
            if not _CERTIFICATE_CHECKS.issuperset(parse_qs(broker.query).get("ssl_cert_reqs", [])):
                raise ValueError("ssl_cert_reqs in PROPENSA_BROKER_URL must be required, optional or none")
        return self

    @property
    def embedded(self) -> bool:
        """Whether the API's own process runs the jobs."""
        return self.broker_url is None

    @property
    def url(self) -> URL:
        if self.database_url is None:
            return URL.create("sqlite", database=str(self.data_dir.absolute() / "propensa.db"))
        url = make_url(self.database_url.get_secret_value())
        return url.set(drivername="postgresql+psycopg") if url.drivername.startswith("postgres") else url

from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, PositiveInt, SecretStr, field_validator

from mvdet.pipeline.settings import PipelineSettings
from mvdet.runs.settings import DataSettings


class ServeSettings(PipelineSettings, DataSettings):
    command = "serve"
    secrets = ("mqtt", "token")
    jobs = ("calibrate", "adapt")

    checkpoint: str | None = None
    """A model from `adapt`, `train` or `export`. By default, the newest from the page."""
    track: bool = True
    """Give people identities, which stays and crossings need."""
    out: str | None = None
    """The folder that holds a folder for each day. By default the command uses SCENE-serve, beside
    the scene file, and the function keeps nothing."""
    host: str = "127.0.0.1"
    """The address to listen on. Any but this machine's own loopback needs a `token`."""
    port: int = Field(default=8000, ge=0, le=65535)
    """0 takes any that is free."""
    token: SecretStr | None = None
    """The password of the page and the API. By default, $MVDET_TOKEN."""
    allowed_hosts: list[str] = Field(default_factory=list)
    """Further names under which the page is opened, such as [counter.example.org]."""
    mqtt: SecretStr | None = None
    """A broker, as mqtt://user:password@host:port or mqtts://. By default, $MVDET_MQTT."""
    topic: str = Field(default="mvdet", pattern=r"^[\w -]+(/[\w -]+)*$", max_length=200)
    """What every MQTT topic begins with. Sites that share a broker need one each."""
    keep_days: PositiveInt | None = None
    """Remove the service's own files of days that are more than so many before today."""
    timezone: str | None = None
    """Whose midnight ends a day, such as Europe/Zurich. By default, this machine's."""
    store_boxes: bool = False
    """Write boxes.csv too."""
    loop: bool = True
    """Play recorded footage again when it ends. Otherwise the service ends with it."""
    calibrate: dict[str, Any] = Field(default_factory=dict)
    """Settings for the page's `calibrate`, as in calibrate.pictures=800."""
    adapt: dict[str, Any] = Field(default_factory=dict)
    """Settings for the page's `adapt`, as in adapt.frames=400."""

    @field_validator("token", "mqtt", mode="before")
    @classmethod
    def _empty_is_none(cls, value: Any) -> Any:
        return value or None

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"'{name}' is not a time zone, such as Europe/Zurich") from None

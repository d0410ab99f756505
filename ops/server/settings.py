"""The server's settings: flags win over `AGENT_ROOM_*` variables, and those over `config.toml`."""

from dataclasses import fields, replace
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field, FilePath, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from actors.rules.guards.loops import COMPARED_POSTS
from actors.rules.model.allowances import Quotas
from actors.services.rooms import RoomSettings
from bus.contract.fields import Name, NewName, WebAddress, word
from bus.refusals import nearest
from bus.repos.github import DEFAULT_URL, web_host
from bus.repos.origins import origin_named
from bus.transport.credentials import Credentials
from ops.common.config import DEFAULT_PORT, read_config
from ops.common.home import Home
from ops.common.preferences import TABLES
from ops.common.problem import Problem
from ops.server.database_url import for_the_driver
from ops.server.tls import TlsFiles

CLIENT_SETTINGS = {"url", *TABLES}  # in the same file, but not the server's


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="AGENT_ROOM_", env_ignore_empty=True, str_strip_whitespace=True)

    host: str = Field("127.0.0.1", description="The address to listen on")
    port: int = Field(DEFAULT_PORT, ge=0, le=65535, description="The port of both doors; 0 picks a free one")
    tls_cert_file: FilePath | None = Field(None, description="For `up`, instead of its own; read again when renewed")
    tls_key_file: FilePath | None = Field(None, description="Its key, unless `tls_cert_file` holds that too")
    public_url: WebAddress | None = Field(None, description="Where browsers and phones reach the room, as https://HOST")
    owner: NewName | None = Field(None, description="The first human's name; by default your login name")
    nats_url: SecretStr | None = Field(None, description="Your own NATS, instead of a private one")
    database_url: SecretStr | None = Field(None, description="Your own PostgreSQL, instead of a private one")
    log_level: Annotated[Literal["debug", "info", "warning", "error"], word()] = Field(
        "info", description="How much the server logs"
    )
    log_format: Annotated[Literal["text", "json"], word()] = Field("text", description="`json` is one object a line")
    replicas: int = Field(1, ge=1, le=5, description="How many NATS nodes hold the stream and the leases")
    trusted_proxies: str = Field(
        "127.0.0.1,::1", description="Addresses and networks whose X-Forwarded-For and -Proto count, or `none`"
    )

    nats_user: str | None = Field(None, description="With `nats_password`; the URL can hold both instead")
    nats_password: SecretStr | None = None
    nats_token: SecretStr | None = None
    nats_creds_file: FilePath | None = Field(None, description="A user's JWT and seed, as nsc writes them")
    nats_ca_file: FilePath | None = Field(None, description="Who signed NATS's certificate; makes TLS a must")
    nats_cert_file: FilePath | None = Field(None, description="Our client certificate; makes TLS a must")
    nats_key_file: FilePath | None = Field(None, description="Its key, unless `nats_cert_file` holds that too")

    signing_folder: Path | None = Field(None, description="Holds the signing key; all actor hosts share it")
    github_url: WebAddress = Field(DEFAULT_URL, description="GitHub's API; for Enterprise, https://HOST/api/v3")
    github_token: SecretStr | None = Field(None, description="The server's own credential, to see merges")
    project_rooms: bool = Field(False, description="Whether each of `projects` has a room")
    projects: dict[Name, list[str]] = Field({}, description="Each project's repos, as owner/name or host/owner/name")

    limits: Annotated[Literal["default", "bench"], word()] = Field(
        "default", description="`bench` raises every quota that you do not set out of reach; the checks still run"
    )
    posts_per_minute: PositiveInt | None = None
    posts_per_hour: PositiveInt | None = None
    writes_per_minute: PositiveInt | None = None
    room_burst: PositiveInt | None = None
    room_posts_per_minute: PositiveInt | None = None
    room_tokens_per_hour: PositiveInt | None = None
    circle_posts_per_hour: PositiveInt | None = None
    backstop_posts_per_hour: PositiveInt | None = None
    turn_cap: PositiveInt | None = None
    repeats: Annotated[int, Field(ge=1, le=COMPARED_POSTS)] | None = None

    @property
    def quotas(self) -> Quotas:
        given = self.model_dump(include={field.name for field in fields(Quotas)}, exclude_none=True)
        return replace(Quotas.out_of_reach() if self.limits == "bench" else Quotas(), **given)

    @property
    def nats_credentials(self) -> Credentials:
        if not self.nats_url:  # a private server has its own
            return Credentials()
        if bool(self.nats_user) != bool(self.nats_password):
            raise Problem("AGENT_ROOM_NATS_USER and AGENT_ROOM_NATS_PASSWORD go together. Set both, or neither.")
        if sum(map(bool, (self.nats_user, self.nats_token, self.nats_creds_file))) > 1:
            raise Problem("Set only one of AGENT_ROOM_NATS_USER, AGENT_ROOM_NATS_TOKEN and AGENT_ROOM_NATS_CREDS_FILE.")
        if self.nats_key_file and not self.nats_cert_file:
            raise Problem("AGENT_ROOM_NATS_KEY_FILE needs its certificate. Set AGENT_ROOM_NATS_CERT_FILE too.")
        files = self.nats_creds_file, self.nats_ca_file, self.nats_cert_file, self.nats_key_file
        secrets = revealed(self.nats_password), revealed(self.nats_token)
        return Credentials(self.nats_user, *secrets, *(str(file) if file else None for file in files))

    @property
    def tls_files(self) -> TlsFiles | None:
        if self.tls_key_file and not self.tls_cert_file:
            raise Problem("AGENT_ROOM_TLS_KEY_FILE needs its certificate. Set AGENT_ROOM_TLS_CERT_FILE too.")
        if not self.tls_cert_file:
            return None
        return TlsFiles(str(self.tls_cert_file.absolute()), str((self.tls_key_file or self.tls_cert_file).absolute()))

    @property
    def proxies(self) -> list[str]:
        return _networks(self.trusted_proxies)

    def signing_in(self, home: Home) -> Path:
        return self.signing_folder.expanduser() if self.signing_folder else home.data / "signing"

    @property
    def rooms(self) -> RoomSettings:
        host = web_host(self.github_url)
        projects = {name: [str(origin_named(repo, host)) for repo in repos] for name, repos in self.projects.items()}
        token = revealed(self.github_token) or None
        return RoomSettings(self.github_url.rstrip("/"), token, projects if self.project_rooms else {})

    @field_validator("public_url")
    @classmethod
    def _is_an_origin(cls, url: str | None) -> str | None:
        """As a browser spells it, since that is what a passkey signs."""
        if url is None:
            return None
        address = urlsplit(url.lower())
        if address.path.strip("/") or address.query or address.fragment or address.username:
            raise ValueError("give only the scheme, host and port, as in https://room.example.com")
        usual_port = {"http": ":80", "https": ":443"}[address.scheme]
        return f"{address.scheme}://{address.netloc.removesuffix(usual_port)}"

    @field_validator("database_url")
    @classmethod
    def _fits_the_driver(cls, url: SecretStr | None) -> SecretStr | None:
        return url and SecretStr(for_the_driver(url.get_secret_value()))

    @field_validator("trusted_proxies")
    @classmethod
    def _lists_networks(cls, listed: str) -> str:
        _networks(listed)
        return listed

    @field_validator("projects")
    @classmethod
    def _lists_repos(cls, projects: dict[str, list[str]]) -> dict[str, list[str]]:
        for name, repos in projects.items():
            if not all(map(origin_named, repos)):
                raise ValueError(f"{name} lists something that is neither owner/name nor host/owner/name")
        return projects

    @field_validator("projects", mode="before")
    @classmethod
    def _has_hyphens(cls, projects: object) -> object:
        """The config's reader turns them into underscores."""
        return (
            {name.replace("_", "-"): repos for name, repos in projects.items()}
            if isinstance(projects, dict)
            else projects
        )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def _networks(listed: str) -> list[str]:
    try:
        return [] if listed.lower() == "none" else [str(ip_network(each.strip(), False)) for each in listed.split(",")]
    except ValueError:
        raise ValueError("give addresses or networks with commas between, as in 10.0.0.0/24,::1, or `none`") from None


def revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value().strip() if secret else None


def load_settings(home: Home, **flags: object) -> Settings:
    in_file = {name: value for name, value in read_config(home).items() if name not in CLIENT_SETTINGS}
    for name in in_file.keys() - Settings.model_fields.keys():
        known = Settings.model_fields.keys() | CLIENT_SETTINGS
        raise Problem(f"{home.config_file} has the unknown setting `{name}`. {nearest(name, known)}")
    try:
        settings = Settings(**in_file)
    except SettingsError:  # `projects` is the only variable that holds JSON
        raise Problem('AGENT_ROOM_PROJECTS is not JSON. Write it as {"store": ["acme/shop"]}.') from None
    except ValidationError as invalid:
        error = invalid.errors()[0]
        name, why = str(error["loc"][0]), error["msg"].removeprefix("Value error, ")
        raise Problem(f"Setting `{name}`: {why}. Correct AGENT_ROOM_{name.upper()} or {home.config_file}.") from None
    return settings.model_copy(update={name: value for name, value in flags.items() if value is not None})

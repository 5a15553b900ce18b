"""A kit is one machine's folder: its keys, its settings in `kit.yaml`, and its runs. It can be moved as it is."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import yaml
from filelock import FileLock, Timeout
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from fedcarbon.common.errors import UserError
from fedcarbon.common.validation import validate
from fedcarbon.datasets.settings import DataSettings
from fedcarbon.deployment.ticket import KEEP
from fedcarbon.privacy.policy import Policy
from fedcarbon.state import replacing

_DNS_NAME = re.compile(r"([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)*[a-z]([a-z0-9-]{0,61}[a-z0-9])?")


def _host(text: str) -> str:
    with suppress(ValueError):
        if "%" not in text and not (address := ip_address(text)).is_unspecified:
            return str(address)
    if len(text) > 253 or not _DNS_NAME.fullmatch(text.lower()):
        raise ValueError("give the DNS name or IP address by which sites reach the server, without a port or https://")
    return text.lower()


def _interface(text: str) -> str:
    with suppress(ValueError):
        if "%" not in text:
            return str(ip_address(text))
    raise ValueError("give one of this machine's IP addresses, or 0.0.0.0 for all")


def _site_name(text: str) -> str:
    if not 0 < len(text) <= 100 or not text.isprintable() or text != text.strip():
        raise ValueError("a site's name is 1 to 100 printable characters, with no space at either end")
    return text


Host = Annotated[str, AfterValidator(_host)]
Interface = Annotated[str, AfterValidator(_interface)]
Port = Annotated[int, Field(ge=1, le=65535)]
SiteName = Annotated[
    str, BeforeValidator(lambda given: str(given) if type(given) is int else given), AfterValidator(_site_name)
]


def endpoint(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass(frozen=True, kw_only=True)
class Kit:
    role: ClassVar[str]
    folder: Path
    host: Host  # the server's, as the sites reach it
    port: Port
    keep: PositiveInt = KEEP  # how many automatically named updates stay

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        path = Path(folder).expanduser().resolve() / "kit.yaml"
        role, values = _read(path)
        if role != cls.role:
            raise UserError(f"kit={folder} is a {role}'s kit; this command needs a {cls.role}'s")
        try:
            return validate(cls, values | {"folder": path.parent})
        except UserError as error:
            raise UserError(f"{path}: {error}") from None

    def save(self) -> None:
        values = {"role": self.role} | {key: value for key, value in asdict(self).items() if key != "folder"}
        with replacing(self.folder / "kit.yaml", durable=True) as scratch:
            text = yaml.safe_dump(json.loads(json.dumps(values)), sort_keys=False, allow_unicode=True, width=1000)
            scratch.write_text(text, "utf-8")

    @property
    def address(self) -> str:
        return endpoint(self.host, self.port)

    @property
    def authority(self) -> Path:
        return self.folder / "ca.crt"

    @property
    def state(self) -> Path:
        """The folder of the running service's working files."""
        return self.folder / "state"

    @contextmanager
    def occupied(self, wait: float = 2.0) -> Iterator[None]:
        """Holds the kit's lock while its service runs. Raises `UserError` if it is still taken after `wait` seconds."""
        self.state.mkdir(0o700, exist_ok=True)
        try:
            lock = FileLock(self.state / "lock").acquire(timeout=wait)
        except Timeout:
            raise UserError(f"the {self.role} of kit={self.folder} is already running; stop that one first") from None
        with lock:
            yield

    @property
    def running(self) -> bool:
        with suppress(UserError), self.occupied(wait=0):
            return False
        return True


@dataclass(frozen=True, kw_only=True)
class ServerKit(Kit):
    role = "server"
    listen: Interface | None = None
    sites: dict[SiteName, str] = field(default_factory=dict)  # their public keys
    revoked: tuple[str, ...] = ()

    @property
    def certificate(self) -> Path:
        return self.folder / "server.crt"

    @classmethod
    @contextmanager
    def editing(cls, folder: str | Path) -> Iterator[Self]:
        """Opens the kit under a lock, so that no other command changes it meanwhile."""
        with FileLock(cls.open(folder).folder / ".kit.lock"):
            yield cls.open(folder)


@dataclass(frozen=True, kw_only=True)
class SiteKit(Kit):
    role = "site"
    name: SiteName
    data: DataSettings | None = None  # set at the site, and never sent
    policy: Policy = field(default_factory=Policy)

    @property
    def key(self) -> Path:
        return self.folder / "site.key"


def open_kit(folder: str | Path) -> ServerKit | SiteKit:
    role, _ = _read(Path(folder).expanduser() / "kit.yaml")
    return SiteKit.open(folder) if role == SiteKit.role else ServerKit.open(folder)


def _read(path: Path) -> tuple[str, dict[str, Any]]:
    if not path.is_file():
        raise UserError(f"{path.parent} is not a kit; set kit= to a folder that `fedcarbon deploy init` made")
    try:
        values = dict(yaml.safe_load(path.read_text("utf-8")))
        return values.pop("role"), values
    except (yaml.YAMLError, TypeError, ValueError, KeyError):
        raise UserError(f"{path} is damaged; restore it, or have the kit made again") from None

"""The certificate that `up` serves: one that it was given, or one of its own."""

import logging
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from bus.system import files
from ops.common.problem import Problem

log = logging.getLogger(__name__)

# Machines pin the room's own certificate, so it must never change by itself, whatever their clocks say.
VALID_FROM, VALID_UNTIL = datetime(2020, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class TlsFiles:
    cert_file: str
    key_file: str
    own: bool = False


class Tls:
    def __init__(self, named: TlsFiles) -> None:
        self._files = named
        self._stamps = self._stamped()
        try:
            self._context = self._load()
        except OSError:
            advice = "Delete the file for a new one" if named.own else "Check tls_cert_file and tls_key_file"
            raise Problem(
                f"Cannot load the certificate in {named.cert_file}. It and its key must be readable PEM, and the key "
                f"must be the certificate's, with no passphrase. {advice}."
            ) from None

    @property
    def own_certificate(self) -> str | None:
        if not self._files.own:
            return None
        return self._certificate().public_bytes(serialization.Encoding.PEM).decode()

    @property
    def fingerprint(self) -> str:
        """As a browser shows it."""
        return self._certificate().fingerprint(hashes.SHA256()).hex()

    def context(self) -> ssl.SSLContext:
        """For a new connection. A renewal writes two files, so the old pair serves until the new one loads."""
        if (stamps := self._stamped()) != self._stamps:
            self._stamps = stamps
            try:
                self._context = self._load()
                log.info("Loaded the renewed certificate")
            except OSError:
                log.warning("The certificate's files have changed, but do not load. The earlier certificate stays")
        return self._context

    def _certificate(self) -> x509.Certificate:
        return x509.load_pem_x509_certificate(Path(self._files.cert_file).read_bytes())

    def _load(self) -> ssl.SSLContext:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(self._files.cert_file, self._files.key_file, password=b"")  # never asks for one
        return context

    def _stamped(self) -> list[tuple[int, int]]:
        try:
            stats = [Path(name).stat() for name in (self._files.cert_file, self._files.key_file)]
        except OSError:
            return []
        return [(stat.st_ino, stat.st_ctime_ns) for stat in stats]


def own_files(data: Path) -> TlsFiles:
    """Made on first use. Key and certificate are one file, so an interruption cannot part them."""
    if not (file := data / "tls.pem").exists():
        files.save(file, _self_signed())
    return TlsFiles(str(file), str(file), own=True)


def _self_signed() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    serial = x509.random_serial_number()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"Agent Room {serial % 2**32:08x}")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), serial)
        .not_valid_before(VALID_FROM)
        .not_valid_after(VALID_UNTIL)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return certificate.public_bytes(pem) + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)

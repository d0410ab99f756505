"""How a service proves itself to NATS, and NATS to it, beyond what the URL says."""

import ssl
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Credentials:
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    creds_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None

    def options(self) -> dict[str, Any]:
        """For nats-py, which insists on TLS once it is given a context."""
        secrets = {"user": self.user, "password": self.password, "token": self.token}
        return secrets | {"user_credentials": self.creds_file, "tls": self.tls()}

    def tls(self) -> ssl.SSLContext | None:
        if not (self.ca_file or self.cert_file):
            return None
        context = ssl.create_default_context(cafile=self.ca_file)
        if self.cert_file:
            context.load_cert_chain(self.cert_file, self.key_file, password="")  # or OpenSSL would ask for one
        return context


NO_CREDENTIALS = Credentials()

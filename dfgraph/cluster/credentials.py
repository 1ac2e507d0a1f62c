"""Who may connect. Dask runs whatever its peers send, so both ends show a TLS certificate."""

from __future__ import annotations

import os
import ssl
import tempfile
import uuid
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from distributed import Security
from distributed.comm.core import FatalCommClosedError

from dfgraph.cluster.tasks import dask_address
from dfgraph.core import errors

VARIABLE = "DFGRAPH_CREDENTIALS"


def user_file() -> Path:
    """Return where this user's key and certificate are kept."""
    return Path(os.environ.get(VARIABLE) or "~/.dfgraph/cluster.pem").expanduser().absolute()


def for_tasks(given: Security | None = None) -> Security:
    """Return the certificates that were given, or else Dask's settings, or else the user's own."""
    security = given or Security()
    if security.tls_ca_file:
        return security
    path = user_file()
    try:
        return from_file(path)
    except OSError as error:
        raise errors.FailedPreconditionError.of(
            f"Cannot use the cluster's credentials in {path}: {error}. "
            f"Mend that, or name another file in {VARIABLE}."
        ) from None


def route(target: str) -> tuple[str, Security]:
    """Return Dask's address for a target, and what to show there."""
    address, configured = dask_address(target), Security()
    if address.startswith("tcp://") and not configured.require_encryption:
        return address, configured  # A Dask cluster that its owner runs without TLS.
    return address.replace("tcp://", "tls://"), for_tasks()


def from_file(path: Path) -> Security:
    """Return credentials that admit only those who have this file, which is made if need be."""
    if not path.exists():
        _create(path)
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise PermissionError("other users have access to it, which `chmod 600` ends")
    certificates = {f"tls_{role}_cert": str(path) for role in ("client", "scheduler", "worker")}
    keys = {f"tls_{role}_key": str(path) for role in ("client", "scheduler", "worker")}
    security = Security(require_encryption=True, tls_ca_file=str(path), **certificates, **keys)
    try:
        security.get_connection_args("client")
    except ssl.SSLError:
        raise OSError("it holds no key with its certificate") from None
    return security


def _create(path: Path) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent) as file:  # Of mode 600 from the start.
        file.write(_key_and_certificate())
        file.flush()
        os.fsync(file.fileno())
        # Tasks start together. Unlike a rename, a link lets the first win, and all use its file.
        with suppress(FileExistsError):
            os.link(file.name, path)


def _key_and_certificate() -> bytes:
    """`Security.temporary` would expire in a year, and fail on a machine whose clock is behind."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(f"CN=dfgraph-{uuid.uuid4().hex}")
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(2000, 1, 1),
        not_valid_after=datetime(9999, 12, 31),
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return secret + certificate.public_bytes(pem)


def failure_to_connect(address: str, error: OSError) -> errors.OpError:
    """Return what to raise. A monitored session would retry an `UnavailableError` for ever."""
    if isinstance(error, FatalCommClosedError):
        return errors.UnauthenticatedError.of(
            f"{address} and this process have different credentials. Copy one machine's "
            f"{user_file()} to all the others, or give them all the same TLS settings."
        )
    hint = " The address of a train.Server begins with grpc://." * address.startswith("tcp://")
    return errors.UnavailableError.of(f"Cannot reach {address}: {error}.{hint}")

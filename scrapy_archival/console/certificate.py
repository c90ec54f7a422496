"""The console's TLS certificate."""

from __future__ import annotations

import datetime
import ipaddress
import socket
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from OpenSSL import SSL
from twisted.internet.ssl import DefaultOpenSSLContextFactory

from scrapy_archival.errors import ArchiveError
from scrapy_archival.formats.replacing import replacing

_LIFETIME = datetime.timedelta(days=825)  # The longest that Apple's systems accept


def self_signed(folder: Path) -> Path:
    """The file with the key and certificate. It is kept until it runs out, so a browser need be told only once."""
    path, now = folder / "certificate.pem", datetime.datetime.now(datetime.UTC)
    if path.exists() and _read(path).not_valid_after_utc > now:
        return path
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "scrapy-archival console")])
    hosts = [x509.DNSName(host) for host in sorted({"localhost", socket.gethostname()}) if host.isascii()]
    addresses = [x509.IPAddress(ipaddress.ip_address(address)) for address in ("127.0.0.1", "::1")]
    since = now - datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), since, since + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName([*hosts, *addresses]), critical=False)
        .sign(key, hashes.SHA256())
    )
    folder.mkdir(mode=0o700, exist_ok=True)
    pem = serialization.Encoding.PEM
    with replacing(path) as file:
        file.write(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        file.write(certificate.public_bytes(pem))
    path.chmod(0o600)
    return path


def fingerprint(path: Path) -> str:
    return _read(path).fingerprint(hashes.SHA256()).hex(":").upper()


def tls_options(path: Path) -> DefaultOpenSSLContextFactory:
    try:
        options = DefaultOpenSSLContextFactory(str(path), str(path))
        options.getContext().use_certificate_chain_file(str(path))
    except SSL.Error:
        raise _unusable(path) from None
    return options


def _read(path: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(path.read_bytes())
    except ValueError:
        raise _unusable(path) from None


def _unusable(path: Path) -> ArchiveError:
    return ArchiveError(f"{path} cannot be used for HTTPS. Give one PEM file with a private key and its certificate.")

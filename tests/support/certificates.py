"""TLS as Python 3.13 checks it, and an authority that its strict rules reject."""

import ssl
from datetime import UTC, datetime, timedelta

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec


def plain_authority():
    """With the extensions of `openssl req -x509`, which has no key usage."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, public = x509.Name.from_rfc4514_string("CN=authority"), key.public_key()
    builder = x509.CertificateBuilder(name, name, public, 1)
    builder = builder.not_valid_before(now - timedelta(1)).not_valid_after(now + timedelta(1))
    builder = builder.add_extension(x509.BasicConstraints(True, None), critical=True)
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), False)
    return trustme.CA.from_pem(
        builder.sign(key, hashes.SHA256()).public_bytes(pem.Encoding.PEM),
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()),
    )


def be_strict_by_default(monkeypatch):
    create = ssl.create_default_context

    def strict(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)

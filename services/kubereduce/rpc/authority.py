"""Makes a cluster's CA, and the certificates that give each caller its role."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from kubereduce.rpc.credentials import Credentials
from kubereduce.rpc.methods import Role

AUTHORITY_LIFE = timedelta(days=100 * 365)
LEAF_LIFE = timedelta(days=365)
RENEW_BEFORE = timedelta(days=120)
_CLOCK_SKEW = timedelta(days=1)


def new_authority(name: str) -> Credentials:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = _subject(f"kubereduce CA {name}"[:64])
    certificate = (
        _builder(subject, key, AUTHORITY_LIFE)
        .issuer_name(subject)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    return Credentials(certificate, certificate, _pem(key))


def issue(authority: Credentials, role: Role, hosts: Iterable[str] = ()) -> Credentials:
    """`hosts` are further DNS names, which only etcd's peers check."""
    signer = serialization.load_pem_private_key(authority.key, password=None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    key = ec.generate_private_key(ec.SECP256R1())
    names = [x509.DNSName(host) for host in (role.host, *hosts)]
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    certificate = (
        _builder(_subject(role.value), key, LEAF_LIFE)
        .issuer_name(x509.load_pem_x509_certificate(authority.certificate).subject)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .sign(signer, hashes.SHA256())
    )
    return Credentials(authority.ca, certificate.public_bytes(serialization.Encoding.PEM), _pem(key))


def needs_renewal(credentials: Credentials, now: datetime) -> bool:
    return x509.load_pem_x509_certificate(credentials.certificate).not_valid_after_utc - now < RENEW_BEFORE


def _subject(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _builder(subject: x509.Name, key: ec.EllipticCurvePrivateKey, life: timedelta) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + life)
    )


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )

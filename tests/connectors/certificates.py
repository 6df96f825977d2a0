"""A private certificate authority, for servers on loopback."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM
LOOPBACK = x509.IPAddress(ip_address("127.0.0.1"))
# What a message must say of each flaw, and the options of `Authority.server` that cause it.
FLAWS = {
    "not from a trusted authority": {"trusted": False},
    "for another host": {"host": x509.DNSName("shop.example")},
    "has expired": {"days_left": -1},
}


class Authority:
    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.file = folder, folder / "ca.pem"
        self.key = ec.generate_private_key(ec.SECP256R1())
        signs = x509.KeyUsage(*[False] * 5, True, True, False, False)  # certificates and CRLs
        self.file.write_bytes(self._issue("ca", self.key, 1, x509.BasicConstraints(True, 0), signs))

    def server(self, host=LOOPBACK, days_left=1, trusted=True):
        """A server's TLS context."""
        if not trusted:
            return Authority(self.folder / "stranger").server()
        key, file = ec.generate_private_key(ec.SECP256R1()), self.folder / "server.pem"
        plain = key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        names = x509.SubjectAlternativeName([host])
        file.write_bytes(plain + self._issue("server", key, days_left, names))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(file)
        return context

    def _issue(self, name, key, days_left, *extensions):
        now = datetime.now(UTC)
        draft = (
            x509.CertificateBuilder()
            .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
            .issuer_name(x509.Name.from_rfc4514_string("CN=ca"))
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=2))
            .not_valid_after(now + timedelta(days=days_left))
        )
        for each in extensions:
            draft = draft.add_extension(each, critical=True)
        for each in (  # Python 3.13 requires both
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()),
        ):
            draft = draft.add_extension(each, critical=False)
        return draft.sign(self.key, hashes.SHA256()).public_bytes(PEM)

"""Credentials and TLS."""

import base64
import binascii
import itertools
import json
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from nats_support import Fleet, fleet_in, needs_nats
from support import PATIENCE, Daemon, Daemons, Json, start_program

pytestmark = needs_nats

UNLIMITED = dict.fromkeys(("subs", "data", "payload"), -1)


@pytest.fixture
def fleet(scratch: Path, daemons: Daemons) -> Iterator[Fleet]:
    with fleet_in(scratch) as made:
        yield made


def make_certificate(folder: Path, name: str) -> tuple[str, str]:
    """Self-signed, so it is its own authority. Returns it and its key."""
    certificate, key = str(folder / f"{name}.pem"), str(folder / f"{name}.key")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()
    command += ["-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}"]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


class Nkey:
    """An identity in NATS's own key format. `kind` is O, A or U: operator, account or user."""

    def __init__(self, kind: str, secret: bytes) -> None:
        prefix, secret = ord(kind) - ord("A") << 3, secret.ljust(32)
        self.key = Ed25519PrivateKey.from_private_bytes(secret)
        public = self.key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        self.public = self._encode(bytes([prefix]) + public)
        self.seed = self._encode(bytes([18 << 3 | prefix >> 5, (prefix & 31) << 3]) + secret)

    @staticmethod
    def _encode(data: bytes) -> str:
        checksum = binascii.crc_hqx(data, 0).to_bytes(2, "little")
        return base64.b32encode(data + checksum).decode().rstrip("=")

    def sign(self, subject: "Nkey", **claims: Json) -> str:
        def part(data: bytes) -> str:
            return base64.urlsafe_b64encode(data).decode().rstrip("=")

        body = {"iss": self.public, "sub": subject.public, "nats": {"version": 2, **claims}}
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        text = ".".join(part(json.dumps(each).encode()) for each in (header, body))
        return f"{text}.{part(self.key.sign(text.encode()))}"


def write_credentials(folder: Path, account: Nkey, user: Nkey) -> Path:
    parts = {"NATS USER JWT": account.sign(user, type="user", **UNLIMITED)}
    parts["USER NKEY SEED"] = user.seed
    blocks = (f"-----BEGIN {n}-----\n{text}\n------END {n}------\n\n" for n, text in parts.items())
    (folder / "user.creds").write_text("".join(blocks))
    return folder / "user.creds"


def test_a_password_is_checked_and_never_printed(fleet: Fleet, daemon: Daemon) -> None:
    server = fleet.add_server(authorization={"user": "ann", "password": "right"})
    fleet.connection = ["--server", server.url.replace("//", "//ann:guess@")]
    for outcome in (fleet.cli("stats"), fleet.cli("serve", "--socket", daemon.socket)):
        assert outcome.status == 77 and "guess" not in outcome.err
    fleet.connection = ["--server", server.url.replace("//", "//ann:right@")]
    fleet.serve(daemon)
    assert fleet.cli("run", "true").status == 0


def test_a_credentials_file(fleet: Fleet, daemon: Daemon) -> None:
    operator, user = Nkey("O", b"operator"), Nkey("U", b"user")
    system, account = Nkey("A", b"system"), Nkey("A", b"account")
    limits = {**UNLIMITED, "conn": -1, "disk_storage": -1, "streams": -1, "consumer": -1}
    fleet.add_server(
        operator=operator.sign(operator, type="operator"),
        system_account=system.public,
        resolver="MEMORY",
        resolver_preload={
            system.public: operator.sign(system, type="account"),
            account.public: operator.sign(account, type="account", limits=limits),
        },
    )
    assert fleet.cli("stats").status == 77
    assert fleet.cli("stats", "--creds", "missing").status == 64
    fleet.connection += ["--creds", write_credentials(fleet.scratch, account, user)]
    fleet.serve(daemon)
    assert fleet.cli("run", "true").status == 0


def test_a_login_that_libnats_fails_to_sign_is_tried_again(scratch: Path) -> None:
    """It cannot send a signature that starts with a zero byte. This mock asks for one at first."""
    user = Nkey("U", b"user")
    unlucky = next(n for n in map(str, itertools.count()) if user.key.sign(n.encode())[0] == 0)
    credentials = write_credentials(scratch, Nkey("A", b"account"), user)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)

        def is_signed(nonce: str) -> bool:
            info = {"auth_required": True, "max_payload": 1000, "nonce": nonce}
            with listener.accept()[0] as client, client.makefile("rb") as lines:
                client.sendall(b"INFO %s\r\n" % json.dumps(info).encode())
                login = json.loads(lines.readline().removeprefix(b"CONNECT "))
                assert lines.readline() == b"PING\r\n"
                client.sendall(b"-ERR 'Authorization Violation'\r\n")
            return bool(login.get("sig"))

        url = f"nats://127.0.0.1:{listener.getsockname()[1]}"
        words = ["stats", "--server", url, "--creds", str(credentials)]
        with start_program("jobpool-nats", *words, cwd=scratch) as program:
            try:
                assert is_signed(unlucky) or is_signed("other")
            finally:
                program.kill()


def test_tls_in_both_directions(fleet: Fleet, daemon: Daemon) -> None:
    certificate, key = make_certificate(fleet.scratch, "localhost")
    ours, our_key = make_certificate(fleet.scratch, "client")
    tls = {"cert_file": certificate, "key_file": key, "ca_file": ours, "verify": True}
    server = fleet.add_server(host="127.0.0.1", tls=tls)
    fleet.connection = ["--server", f"tls://localhost:{server.port}"]
    identity = ["--tls-cert", ours, "--tls-key", our_key]
    assert fleet.cli("stats", *identity).status == 69
    assert fleet.cli("stats", "--tls-ca", certificate).status == 69
    fleet.connection += ["--tls-ca", certificate, *identity]
    fleet.serve(daemon)
    assert fleet.cli("run", "sh", "script=echo secret").out == "secret\n"


def test_tls_refuses_another_name_and_plain_text(fleet: Fleet) -> None:
    certificate, key = make_certificate(fleet.scratch, "elsewhere")
    server = fleet.add_server(host="127.0.0.1", tls={"cert_file": certificate, "key_file": key})
    for host in ("localhost", "127.0.0.1"):
        fleet.connection = ["--server", f"tls://{host}:{server.port}", "--tls-ca", certificate]
        outcome = fleet.cli("stats")
        assert outcome.status == 69 and "mismatch" in outcome.err
    fleet.connection = ["--server", fleet.add_server().url.replace("nats:", "tls:")]
    assert fleet.cli("stats").status == 69

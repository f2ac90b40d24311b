"""The way to the provider: proxies and certificates."""

import base64
import datetime
import ipaddress
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx2
import openai
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from provider import Provider
from workload import KEY, assert_rerouted, chat

from toolsieve_gateway import UnsupportedClientError, wrap


def wrapped(url: str, **http_options: Any) -> openai.OpenAI:
    http = openai.DefaultHttpxClient(**http_options)
    return wrap(openai.OpenAI(base_url=url, api_key=KEY, max_retries=0, http_client=http), model="none", pin="get_*")


def test_the_clients_own_proxy_is_kept_with_its_password(provider: Provider) -> None:
    with Provider() as proxy:
        text = chat(wrapped(provider.url, proxy=httpx2.Proxy(proxy.url, auth=("ann", "p@ss:/"))))
        assert proxy.requests[0].target == f"{provider.url}/chat/completions"
        assert proxy.requests[0].headers["proxy-authorization"] == "Basic " + base64.b64encode(b"ann:p@ss:/").decode()
        assert_rerouted(proxy, text)
    assert provider.requests == []


def test_the_systems_proxy_carries_only_what_leaves_the_machine(
    provider: Provider, monkeypatch: pytest.MonkeyPatch
) -> None:
    with Provider() as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        text = chat(wrapped("http://provider.invalid"))
        assert proxy.requests[0].target == "http://provider.invalid/chat/completions"
        assert_rerouted(proxy, text)
        assert_rerouted(provider, chat(wrapped(provider.url)))
        assert proxy.requests == []


@pytest.fixture
def private_authority(tmp_path: Path) -> Iterator[tuple[Provider, Path]]:
    """A provider on TLS, and the certificate of the authority that vouches for it."""
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("authority", "provider")}
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)

    def certificate(subject: str, extension: x509.ExtensionType) -> bytes:
        issuer, name = (x509.Name.from_rfc4514_string(f"CN={who}") for who in ("authority", subject))
        serial = x509.random_serial_number()
        draft = x509.CertificateBuilder(issuer, name, keys[subject].public_key(), serial, now - day, now + day)
        signed = draft.add_extension(extension, critical=False).sign(keys["authority"], hashes.SHA256())
        return signed.public_bytes(serialization.Encoding.PEM)

    authority, chain = tmp_path / "authority.pem", tmp_path / "provider.pem"
    authority.write_bytes(certificate("authority", x509.BasicConstraints(ca=True, path_length=None)))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    chain.write_bytes(certificate("provider", address) + keys["provider"].private_bytes(*form))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(chain)
    with Provider(tls) as provider:
        yield provider, authority


def test_the_clients_authority_is_trusted_and_no_unknown_one(private_authority: tuple[Provider, Path]) -> None:
    provider, authority = private_authority
    assert_rerouted(provider, chat(wrapped(provider.url, verify=ssl.create_default_context(cafile=authority))))
    with pytest.raises(openai.InternalServerError, match="certificate"):
        chat(wrapped(provider.url))
    assert provider.requests == []


@pytest.mark.parametrize(
    ("options", "lost"),
    [
        ({"verify": False}, "verify=False"),
        ({"transport": httpx2.MockTransport(lambda _: httpx2.Response(204))}, "MockTransport"),
        ({"transport": httpx2.HTTPTransport(uds="provider.sock")}, "Unix socket"),
        ({"proxy": httpx2.Proxy("http://127.0.0.1:1", headers={"x-team": "blue"})}, "proxy header x-team"),
    ],
)
def test_what_cannot_be_kept_is_named(options: dict[str, Any], lost: str) -> None:
    with pytest.raises(UnsupportedClientError, match=lost):
        wrapped("https://provider.invalid", **options)

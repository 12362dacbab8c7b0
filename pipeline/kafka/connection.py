"""Options for Kafka's clients, and a first connection that says what is wrong."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import create_conn
from aiokafka.errors import (
    IllegalSaslStateError,
    KafkaError,
    SaslAuthenticationFailed,
    UnsupportedSaslMechanismError,
)

from ...models.errors import EbbmineError, SettingsError
from .settings import KafkaSettings

ANSWER_SECONDS = 5


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    """Keyword arguments for any of aiokafka's clients. They hold the password: never log them."""
    return {"bootstrap_servers": settings.broker.split(","), **_connection_options(settings)}


def faust_options(settings: KafkaSettings) -> dict[str, Any]:
    """The same for `faust.App`."""
    from faust.auth import SASLCredentials, SSLCredentials

    context = _tls_context(settings)
    credentials: object = SSLCredentials(context) if context else None
    if settings.sasl_password:
        credentials = SASLCredentials(
            username=settings.sasl_username,
            password=settings.sasl_password.get_secret_value(),
            mechanism=settings.sasl_mechanism,
            ssl_context=context,
        )
    urls = [f"kafka://{address}" for address in settings.broker.split(",")]
    return {"broker": urls, "broker_credentials": credentials}


@asynccontextmanager
async def connect(settings: KafkaSettings) -> AsyncIterator[AIOKafkaAdminClient]:
    """Give an admin client. Kafka's failures, here and in the block, become one clear error."""
    answering = await _first_to_answer(settings, settings.broker.split(","), "--broker")
    admin = AIOKafkaAdminClient(bootstrap_servers=answering, **_connection_options(settings))
    try:
        await admin.start()
        # Clients go on to the addresses that the cluster advertises, which Docker often hides.
        advertised = [f"{node.host}:{node.port}" for node in admin._client.cluster.brokers()]
        if advertised and answering not in advertised:
            await _first_to_answer(settings, advertised, f"advertised.listeners of {answering}")
        yield admin
    except KafkaError as error:
        raise EbbmineError(f"Kafka at {settings.broker} failed: {error}") from error
    finally:
        await admin.close()


def silence_client_logs() -> None:
    """For commands that report Kafka's state themselves: aiokafka logs every retry."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)


def _connection_options(settings: KafkaSettings) -> dict[str, Any]:
    transport = "SSL" if settings.uses_tls else "PLAINTEXT"
    options = {"security_protocol": transport, "ssl_context": _tls_context(settings)}
    if settings.sasl_password:
        options |= {
            "security_protocol": f"SASL_{transport}",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.sasl_password.get_secret_value(),
        }
    return options


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext | None:
    if not settings.uses_tls:
        return None
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
    except OSError as error:
        raise SettingsError(f"--tls-ca: no PEM certificate in {settings.tls_ca}") from error
    if settings.tls_cert:
        # With no password at all, OpenSSL would stop and ask the terminal for one.
        password = settings.tls_key_password.get_secret_value() if settings.tls_key_password else ""
        try:
            context.load_cert_chain(settings.tls_cert, settings.tls_key, password)
        except OSError as error:
            raise SettingsError(
                "--tls-cert and --tls-key must be a PEM certificate and its key, "
                "with --tls-key-password if the key is encrypted"
            ) from error
    return context


async def _first_to_answer(settings: KafkaSettings, addresses: list[str], source: str) -> str:
    """Greet all addresses at once. aiokafka's own bootstrap hides why it failed."""
    options = _connection_options(settings)

    async def greet(address: str) -> tuple[str, Exception | None]:
        host, _, port = address.rpartition(":")
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                (await create_conn(host.strip("[]"), int(port), **options)).close()
        except (OSError, KafkaError, UnicodeError) as error:
            return address, error
        return address, None

    greetings = [asyncio.create_task(greet(address)) for address in addresses]
    failures = []
    try:
        for greeting in asyncio.as_completed(greetings):
            address, error = await greeting
            if error is None:
                return address
            failures.append(f"{address} {_explain(error, settings)}")
    finally:
        for task in greetings:
            task.cancel()
    raise EbbmineError(f"Cannot use Kafka ({source}): {'; '.join(failures)}")


def _explain(error: Exception, settings: KafkaSettings) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return f"has a certificate that is not trusted ({error.verify_message}): check --tls-ca"
        case ConnectionRefusedError():
            return "refuses connections: is Kafka running? `ebbmine broker` starts one to try"
        case TimeoutError():
            return f"gave no answer in {ANSWER_SECONDS} seconds"
        case UnsupportedSaslMechanismError():
            return f"does not offer --sasl-mechanism {settings.sasl_mechanism}"
        case IllegalSaslStateError():
            return "takes no sign-in: leave out --sasl-username"
        case SaslAuthenticationFailed():
            return f"refused the password of {settings.sasl_username!r} ({settings.sasl_mechanism})"
        case KafkaError() | ssl.SSLError() | ConnectionResetError():
            return "closed the connection"
    return f"cannot be reached: {error}"

"""Options for Kafka's clients, and a first connection that says what is wrong."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import create_conn
from aiokafka.errors import (
    IllegalSaslStateError,
    KafkaError,
    SaslAuthenticationFailed,
    UnsupportedSaslMechanismError,
)
from aiokafka.protocol.metadata import MetadataRequest

from ...models.errors import EbbmineError, SettingsError
from .admin import Admin
from .error_codes import correct_error_codes
from .settings import KafkaSettings
from .tokens import NoTokenError, TokenProvider

ANSWER_SECONDS = 5


class _NoAnswerError(Exception):
    pass


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    """Keyword arguments for any of aiokafka's clients. They hold the password: never log them."""
    return {"bootstrap_servers": settings.broker.split(","), **_connection_options(settings)}


def faust_options(settings: KafkaSettings) -> dict[str, Any]:
    """The same for `faust.App`."""
    from faust.auth import OAuthCredentials, SASLCredentials, SSLCredentials

    context = _tls_context(settings)
    credentials: object = SSLCredentials(context) if context else None
    if settings.sasl_password:
        credentials = SASLCredentials(
            username=settings.sasl_username,
            password=settings.sasl_password.get_secret_value(),
            mechanism=settings.sasl_mechanism,
            ssl_context=context,
        )
    elif settings.sasl_token_provider:
        credentials = OAuthCredentials(oauth_cb=TokenProvider(settings), ssl_context=context)
    urls = [f"kafka://{address}" for address in settings.broker.split(",")]
    return {"broker": urls, "broker_credentials": credentials}


@asynccontextmanager
async def connect(settings: KafkaSettings) -> AsyncIterator[AIOKafkaAdminClient]:
    """Give an admin client. Kafka's failures, here and in the block, become one clear error."""
    correct_error_codes()
    answering, advertised = await _first_to_answer(settings, settings.broker.split(","), "")
    if advertised and answering not in advertised:
        # Clients go on to these addresses, which Docker and proxies often leave out of reach.
        detour = f"{answering} sends clients on to its advertised.listeners, but "
        await _first_to_answer(settings, advertised, detour)
    admin = Admin(answering, **_connection_options(settings))
    try:
        await admin.start()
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
    elif settings.sasl_token_provider:
        options |= {
            "security_protocol": f"SASL_{transport}",
            "sasl_mechanism": "OAUTHBEARER",
            "sasl_oauth_token_provider": TokenProvider(settings),
        }
    return options


def _tls_context(settings: KafkaSettings) -> ssl.SSLContext | None:
    if not settings.uses_tls:
        return None
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
    except OSError as error:
        raise SettingsError(f"--tls-ca: no PEM certificate in {settings.tls_ca}") from error
    # Python 3.13 turns this on, and it rejects authorities that Kafka's own clients accept, such as
    # one without the key usage extension. The chain and the host name are still checked.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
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


async def _first_to_answer(
    settings: KafkaSettings, addresses: list[str], preface: str
) -> tuple[str, list[str]]:
    """Greet all at once, and give the first to answer, with the addresses that it advertises."""
    greetings = [asyncio.create_task(_greet(settings, address)) for address in addresses]
    failures = []
    try:
        for greeting in asyncio.as_completed(greetings):
            try:
                return await greeting
            except _NoAnswerError as failure:
                failures.append(str(failure))
    finally:
        for task in greetings:
            task.cancel()
        await asyncio.gather(*greetings, return_exceptions=True)
    raise EbbmineError(f"Cannot use Kafka: {preface}{'; '.join(failures)}")


async def _greet(settings: KafkaSettings, address: str) -> tuple[str, list[str]]:
    """aiokafka's own bootstrap would hide why it failed."""
    host, _, port = address.rpartition(":")
    options = _connection_options(settings)
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            with closing(await create_conn(host.strip("[]"), int(port), **options)) as connection:
                brokers = (await connection.send(MetadataRequest([]))).brokers
        if settings.sasl_token_provider and not brokers:
            # aiokafka takes the refusal of a token for a welcome, and gets an empty answer.
            raise SaslAuthenticationFailed
    except (OSError, KafkaError, UnicodeError) as error:
        raise _NoAnswerError(f"{address} {_explain(error, settings)}") from error
    return address, [f"{host}:{port}" for _, host, port, *_ in brokers]


def _explain(error: Exception, settings: KafkaSettings) -> str:
    match error:
        case ssl.SSLCertVerificationError():
            return f"has a certificate that is not trusted ({error.verify_message}): check --tls-ca"
        case ConnectionRefusedError():
            return "refuses connections. Check --broker, or start one with `ebbmine broker`"
        case TimeoutError():
            return f"gave no answer in {ANSWER_SECONDS} seconds: check --broker and --tls"
        case NoTokenError():
            return f"wants a token, but --sasl-token-provider {error.args[0]}"
        case UnsupportedSaslMechanismError():
            mechanism = "OAUTHBEARER" if settings.sasl_token_provider else settings.sasl_mechanism
            return f"does not offer --sasl-mechanism {mechanism}"
        case IllegalSaslStateError():
            flag = "--sasl-token-provider" if settings.sasl_token_provider else "--sasl-username"
            return f"takes no sign-in: leave out {flag}"
        case SaslAuthenticationFailed() if settings.sasl_token_provider:
            return "refused the token of --sasl-token-provider"
        case SaslAuthenticationFailed():
            return f"refused the password of {settings.sasl_username!r} ({settings.sasl_mechanism})"
        case KafkaError() | ssl.SSLError() | ConnectionResetError():
            return f"closed the connection. It may want {' or '.join(_untried(settings))}"
    return f"cannot be reached ({error}): check --broker"


def _untried(settings: KafkaSettings) -> Iterator[str]:
    """A broker that wants other security just hangs up, so we can only list what else there is."""
    if settings.sasl_token_provider:
        yield "another token from --sasl-token-provider"
    elif not settings.sasl_username:
        yield "--sasl-username"
    if settings.uses_tls:
        yield "another --tls-cert" if settings.tls_cert else "--tls-cert"
    yield "--no-tls" if settings.uses_tls else "--tls"

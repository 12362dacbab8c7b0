"""The settings that say where Kafka is and how to sign in."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    FilePath,
    SecretStr,
    model_validator,
)

from ...models.errors import SettingsError
from ...models.question import setting

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[\da-fA-F:.]+\]):(\d{1,5})")
LONGEST_TOPIC = 249  # Kafka's limit.
LONGEST_NAME = 200  # Leaves room for the longest suffix.
LEAST_MESSAGE_LIMIT = 8192


def _addresses(text: str) -> str:
    addresses = [address.strip() for address in text.split(",")]
    for address in addresses:
        match = _ADDRESS.fullmatch(address)
        if not match or not 0 < int(match[1]) < 2**16:
            # The value is not repeated, since a URL may hold a password.
            raise ValueError("must be HOST:PORT, such as 127.0.0.1:9092, or several with commas")
    return ",".join(addresses)


def _legal_name(name: str, longest: int = LONGEST_TOPIC) -> str:
    if not re.fullmatch(rf"[a-zA-Z0-9._-]{{1,{longest}}}", name) or name in (".", ".."):
        raise ValueError(f"{name!r} must be 1 to {longest} letters, digits, '.', '_' or '-'")
    return name


def _topic_names(value: object) -> tuple[str, ...]:
    given = value if isinstance(value, list | tuple) else [value]
    names = (name.strip() for each in given for name in str(each).split(","))
    return tuple(dict.fromkeys(map(_legal_name, names)))


def _function_name(text: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", text):
        raise ValueError("must be MODULE:NAME, such as tokens:fetch")
    return text


def _extensions(value: object) -> tuple[str, ...]:
    """In the form that RFC 7628 allows."""
    given = tuple(map(str, value if isinstance(value, list | tuple) else [value]))
    if not all(re.fullmatch(r"(?!auth=)[a-zA-Z]+=[ -~]+", each) for each in given):
        raise ValueError("must be KEY=VALUE, with letters in the key")
    return given


def _workable(limit: int) -> int:
    if not LEAST_MESSAGE_LIMIT <= limit <= 2**30:
        raise ValueError(f"must be from {LEAST_MESSAGE_LIMIT} bytes to 1GiB")
    return limit


class KafkaSettings(BaseModel):
    broker: Annotated[str, AfterValidator(_addresses)] = setting(
        "127.0.0.1:9092", "Kafka's address as HOST:PORT, or several with commas."
    )
    topic: Annotated[tuple[str, ...], BeforeValidator(_topic_names)] = setting(
        (), "The topic of transactions. Repeat it to mine several as one stream."
    )
    name: Annotated[str, AfterValidator(lambda name: _legal_name(name, LONGEST_NAME))] = setting(
        "ebbmine", "The pipeline's name, which starts the names of its topics and consumer groups."
    )

    compression: Literal["snappy", "gzip", "lz4", "zstd", "none"] = setting(
        "snappy", "The codec of what ebbmine writes to Kafka."
    )
    max_message_size: Annotated[ByteSize, AfterValidator(_workable)] = setting(
        "8MiB", "The most to send to Kafka at once. A lower limit that the cluster tells of wins."
    )

    tls: bool | None = setting(
        None, "Connect with TLS. Default: on when any TLS or SASL setting is given."
    )
    tls_ca: FilePath | None = setting(
        None, "PEM file of the authority that signed the brokers. Default: the system's."
    )
    tls_cert: FilePath | None = setting(None, "PEM file of our certificate, for mutual TLS.")
    tls_key: FilePath | None = setting(None, "PEM file of its key, if that is a separate file.")
    tls_key_password: SecretStr | None = setting(None, "Password of that key.")

    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"] = setting(
        "PLAIN", "How to sign in. A token provider implies OAUTHBEARER."
    )
    sasl_username: str | None = setting(None, "User name to sign in with.")
    sasl_password: SecretStr | None = setting(
        None, "Its password. Prefer EBBMINE_SASL_PASSWORD: other users can see flags."
    )
    sasl_token_provider: Annotated[str, AfterValidator(_function_name)] | None = setting(
        None, "A Python function, as MODULE:NAME, that gives a token for OAUTHBEARER."
    )
    sasl_extension: Annotated[tuple[str, ...], BeforeValidator(_extensions)] = setting(
        (), "KEY=VALUE to send with the token. Repeat it for several."
    )

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if bool(self.sasl_username) != bool(self.sasl_password):
            raise ValueError("give sasl-username and sasl-password together")
        if self.sasl_token_provider:
            if self.sasl_username or self.sasl_mechanism.startswith("SCRAM"):
                raise ValueError("give sasl-token-provider or a user name and password, not both")
        elif self.sasl_mechanism == "OAUTHBEARER" or self.sasl_extension:
            raise ValueError("OAUTHBEARER and sasl-extension need sasl-token-provider")
        elif self.sasl_mechanism != "PLAIN" and not self.sasl_username:
            raise ValueError("sasl-mechanism needs sasl-username and sasl-password")
        if (self.tls_key or self.tls_key_password) and not self.tls_cert:
            raise ValueError("tls-key and tls-key-password need tls-cert")
        if self.tls is False and (self.tls_ca or self.tls_cert):
            raise ValueError("tls is off, yet tls-ca or tls-cert is given")
        return self

    @property
    def uses_tls(self) -> bool:
        """A password never travels in the clear unless the user turns TLS off."""
        implied = bool(
            self.tls_ca or self.tls_cert or self.sasl_username or self.sasl_token_provider
        )
        return implied if self.tls is None else self.tls

    @property
    def codec(self) -> str | None:
        """Snappy is the default because aiokafka runs lz4 at a level twenty times as slow."""
        return None if self.compression == "none" else self.compression

    @property
    def source_topics(self) -> tuple[str, ...]:
        """The topics of transactions, for the commands that cannot do without."""
        if not self.topic:
            raise SettingsError("--topic is needed: it names the topic of transactions")
        return self.topic

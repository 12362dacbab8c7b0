"""SASL OAUTHBEARER, with tokens from a function of the user's."""

import asyncio
from pkgutil import resolve_name

from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError

from ...models.errors import SettingsError
from .settings import KafkaSettings


class NoTokenError(KafkaConnectionError):  # type: ignore[misc]
    """Clients retry it, as they do a broker that is away."""


class TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """Asks at each new connection. A broker ends one whose token has expired, or lets it be."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._name = name = settings.sasl_token_provider or ""
        self._extensions = dict(each.split("=", 1) for each in settings.sasl_extension)
        try:
            self._function = resolve_name(name)
        except Exception as error:  # The module's own code may raise anything.
            reason = error if isinstance(error, ImportError | AttributeError) else _kind(error)
            raise SettingsError(
                f"--sasl-token-provider: cannot import {name} ({reason}). Is it on PYTHONPATH?"
            ) from None

    async def token(self) -> str:
        try:
            token = await asyncio.to_thread(self._function)
        except Exception as error:
            raise NoTokenError(f"{self._name} raised {_kind(error)}") from None
        if not isinstance(token, str):
            raise NoTokenError(f"{self._name} gave a {_kind(token)}, and must give a str")
        return token.strip()

    def extensions(self) -> dict[str, str]:
        return self._extensions


def _kind(value: object) -> str:
    """All that is safe to show: the text of an error may hold a secret."""
    return type(value).__name__

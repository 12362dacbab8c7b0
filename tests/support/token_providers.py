"""For --sasl-token-provider. Kafka's default validator takes unsigned tokens."""

import base64
import json
import time


def token(lifetime=60):
    claims = {"sub": "miner", "iat": time.time() - 100, "exp": time.time() + lifetime}
    parts = (json.dumps(part).encode() for part in ({"alg": "none"}, claims))
    return "".join(f"{base64.urlsafe_b64encode(part).decode().rstrip('=')}." for part in parts)


def short_lived():
    return token(4)


def expired():
    return token(-10)


def broken():
    raise RuntimeError("the secret is correct-horse")

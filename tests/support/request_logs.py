"""Made-up requests, whose failures have known causes."""

import numpy as np
import pandas as pd

START = 1_772_366_400  # 2026-03-01T12:00Z


def requests(size=20_000, seed=0, seconds=4000):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "time": START + np.arange(size) * seconds // size,
            "route": rng.choice(["/", "/cart", "/upload", "/search", "/legacy"], size),
            "os": rng.choice(["ios", "android", "web"], size),
            "version": rng.integers(1, 5, size),
            "region": rng.choice(["eu", "us", "asia"], size),
            "draw": rng.random(size),
        }
    )


def failing(log, rates):
    """With a `status` in place of `draw`."""
    errors = np.where(np.arange(len(log)) % 2, 500, 503)
    return log.assign(status=np.where(log.draw < rates, errors, 200)).drop(columns="draw")


def leading(rules):
    return [each.antecedent for each in rules[: rules.leading]]

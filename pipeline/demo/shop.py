"""A grocer's orders, day by day. One habit appears, one fades, and two pairings go wrong."""

from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np

from ...models.data.quantities import MILLISECONDS, iso_time
from ...models.data.transactions import Transactions

ORDERS_A_DAY = 1000
DAYS = 48
DAY = MILLISECONDS["d"]
OPENING = 1_748_736_000_000  # 1 June 2025, at midnight UTC.
HEATWAVE_DAY = 14
COCOA_ENDS_DAY = 24
WARM_VAN_DAYS = range(33, 37)


class Habit(NamedTuple):
    """Products bought together, in a share of orders that moves between (day, share) points."""

    items: tuple[str, ...]
    course: tuple[tuple[int, float], ...]

    def share(self, day: int) -> float:
        days, shares = zip(*self.course, strict=True)
        return float(np.interp(day, days, shares))


APPEARING = Habit(("ice cream", "strawberries"), ((HEATWAVE_DAY - 1, 0), (HEATWAVE_DAY, 0.13)))
FADING = Habit(("cocoa", "marshmallows"), ((COCOA_ENDS_DAY - 1, 0.11), (COCOA_ENDS_DAY + 1, 0)))
HABITS = (
    APPEARING,
    FADING,
    Habit(("bread", "butter"), ((0, 0.08),)),
    Habit(("bread", "jam"), ((0, 0.03),)),
    Habit(("coffee", "milk"), ((0, 0.06),)),
    Habit(("cereal", "milk"), ((0, 0.035),)),
    Habit(("basil", "pasta", "tomatoes"), ((0, 0.05),)),
    Habit(("avocado", "limes"), ((0, 0.03),)),
    Habit(("bacon", "eggs"), ((0, 0.04),)),
)
BOUGHT_ALONE = {
    "delivery": 0.18,
    **dict.fromkeys(("milk", "bread", "bananas"), 0.08),
    **dict.fromkeys(("eggs", "apples", "cheese", "tomatoes", "rice", "chicken", "tea"), 0.06),
    **dict.fromkeys(("butter", "coffee", "pasta", "onions", "yoghurt", "soap", "prawns"), 0.04),
    **dict.fromkeys(("ice cream", "strawberries", "cocoa", "marshmallows", "jam"), 0.025),
    **dict.fromkeys(("cereal", "basil", "avocado", "limes", "bacon", "honey"), 0.02),
}
PRODUCTS = tuple(BOUGHT_ALONE)

REFUND = "refund"
REFUND_CAUSE = ("delivery", "prawns")
WARM_VAN_CAUSE = ("delivery", "ice cream")
REFUNDED_WITH_CAUSE = 0.7
REFUNDED_OTHERWISE = 0.001

CHAPTERS = {
    0: "The shop opens. The window holds the last 10 days of orders, and is filling.",
    10: "The window is full. From now on it tells of every real change.",
    HEATWAVE_DAY: "A heatwave! The fading view sees ice cream and strawberries first.",
    COCOA_ENDS_DAY: "Nobody wants cocoa with marshmallows now. Both views let it go.",
    WARM_VAN_DAYS.start: "Refunds have jumped, and nobody in the shop knows why.",
    40: "It was delivered ice cream. Delivered prawns were a problem all along.",
    DAYS: "The shop goes on. To find what went wrong, drag over the timeline's spike in refunds.",
}


def _asking(days: range, **more: str) -> str:
    start, end = (iso_time(OPENING + day * DAY) for day in (days.start, days.stop))
    return urlencode({"from": start, "to": end, "against": "10d", **more})


PROMPTS = {
    HEATWAVE_DAY + 4: ("What did the heat change?", _asking(range(HEATWAVE_DAY, HEATWAVE_DAY + 4))),
    WARM_VAN_DAYS.stop: ("Why did refunds jump?", _asking(WARM_VAN_DAYS, target=REFUND)),
}
"""By the number of days that they need."""


def orders(day: int, seed: int) -> Transactions:
    """After `DAYS`, the habits stay as they are."""
    random = np.random.default_rng([seed, day])
    count = random.poisson(ORDERS_A_DAY * (1.2 if day % 7 in (0, 6) else 0.92))
    bought = random.random((count, len(PRODUCTS))) < list(BOUGHT_ALONE.values())
    for habit in HABITS:
        followers = random.random(count) < habit.share(day)
        bought[followers.nonzero()[0][:, None], _columns(habit.items)] = True
    spoiled = bought[:, _columns(REFUND_CAUSE)].all(axis=1)
    if day in WARM_VAN_DAYS:
        spoiled |= bought[:, _columns(WARM_VAN_CAUSE)].all(axis=1)
    refund_chance = np.where(spoiled, REFUNDED_WITH_CAUSE, REFUNDED_OTHERWISE)
    table = np.column_stack([bought, random.random(count) < refund_chance])
    offsets = np.append(0, table.sum(axis=1).cumsum())
    times = OPENING + day * DAY + np.sort(random.integers(DAY, size=count))
    return Transactions((*PRODUCTS, REFUND), offsets, table.nonzero()[1].astype(np.int32), times)


def chapter(day: int) -> str:
    return CHAPTERS[max(start for start in CHAPTERS if start <= day)]


def _columns(items: tuple[str, ...]) -> list[int]:
    return [PRODUCTS.index(item) for item in items]

"""A table of orders that change, as Debezium tells of it."""

import random

START = 1_700_000_040


def history(seed, size):
    """Operations and rows. An order is made each second, and others change in between."""
    rng, orders, events, made = random.Random(seed), {}, [], 0

    def contents():
        lines = [{"sku": sku} for sku in rng.sample("abcdef", rng.randint(1, 3))]
        return {"lines": lines, "store": rng.choice("xy"), "status": "new"}

    while len(events) < size:
        operation = rng.choices("cud", [10, 5, 1])[0] if len(orders) > 20 else "c"
        if operation == "c":
            order, made = {"id": made, "at": START + made, **contents()}, made + 1
        else:
            order = orders[rng.choice(list(orders)[-200:])]
        if operation == "u":
            order = order | rng.choice([contents(), {"status": "cancelled"}, {}])
        orders[order["id"]] = order
        if operation == "d":
            del orders[order["id"]]
        events.append((operation, order))
    return events


def envelope(operation, order):
    """A delete has only the key, and a time is in microseconds."""
    if operation == "d":
        return {"op": "d", "before": {"id": order["id"], "at": 0}, "after": None}
    return {"op": operation, "before": None, "after": order | {"at": order["at"] * 10**6}}


def standing(events):
    orders = {}
    for operation, order in events:
        orders[order["id"]] = None if operation == "d" else order
    return [order for order in orders.values() if order]

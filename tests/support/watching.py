"""Streams from tables and from fields, and the changes that are told of them."""

import numpy as np

from ebbmine import Transactions
from ebbmine.models.miner import Miner
from ebbmine.models.question import Question

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000


def stream(table, times=None, names=None):
    names = names or [f"{item:02}" for item in range(table.shape[1])]
    offsets = np.append(0, table.sum(axis=1).cumsum())
    return Transactions(names, offsets, table.nonzero()[1].astype(np.int32), times)


def records(times, **fields):
    names, columns = [], []
    for field, values in fields.items():
        distinct, codes = np.unique(values, return_inverse=True)
        columns.append(codes + len(names))
        names += [f"{field}={each}" for each in distinct]
    items = np.column_stack(columns).astype(np.int32).ravel()
    return Transactions(names, len(fields) * np.arange(len(times) + 1), items, times)


def reports(transactions, **settings):
    miner = Miner({"window": Question(changes=True, **settings)})
    return [*miner.feed(transactions), *miner.finish()]


def changes(transactions, **settings):
    return [each for report in reports(transactions, **settings) for each in report.changes]


def details(found):
    return [([(each, vars(each)) for each in it.changes], it.ended) for it in found]

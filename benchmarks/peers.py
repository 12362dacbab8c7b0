"""Other miners, each given its input in the form that it likes best."""

import time
from typing import NamedTuple

import fim
import numpy as np
from datasets import baskets_of
from rusket import _rusket

DENSE_CELLS = 2**24  # A one-hot table any larger is never rusket's best form.


class Timing(NamedTuple):
    """Seconds."""

    cpu: float
    wall: float


def timed(work):
    cpu, wall = time.process_time(), time.perf_counter()
    result = work()
    return result, Timing(time.process_time() - cpu, time.perf_counter() - wall)


def pyfim_runs(matrix, least, kind):
    # Without an empty transaction pyfim leaves out the itemsets that are in every other.
    baskets = [*baskets_of(matrix), []]
    options = {"target": {"all": "s", "closed": "c", "maximal": "m"}[kind], "supp": -least}
    return {
        "pyfim fpgrowth": lambda: fim.fpgrowth(baskets, **options),
        "pyfim eclat": lambda: fim.eclat(baskets, **options),
    }


def rusket_runs(matrix, least):
    """Its compiled functions, without the data frames that its public ones spend time on."""
    csr = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.shape[1]
    runs = {
        "rusket fpgrowth": lambda: _rusket.fpgrowth_from_csr(*csr, least),
        "rusket eclat": lambda: _rusket.eclat_from_csr(*csr, least),
    }
    if matrix.shape[0] * matrix.shape[1] <= DENSE_CELLS:
        table = matrix.toarray()
        runs["rusket fpgrowth, dense"] = lambda: _rusket.fpgrowth_from_dense(table, least)
        runs["rusket eclat, dense"] = lambda: _rusket.eclat_from_dense(table, least)
    return runs


def all_runs(matrix, least, kind):
    """rusket lists all itemsets whatever the kind, and is credited as if it had then filtered."""
    return pyfim_runs(matrix, least, kind) | rusket_runs(matrix, least)


def fastest(runs):
    """The name of the run that takes least CPU, and its better time of two."""
    name = (
        min(runs, key=lambda name: timed(runs[name])[1].cpu) if len(runs) > 1 else next(iter(runs))
    )
    return name, min(timed(runs[name])[1] for _ in range(2))


def check(report, matrix, least, kind):
    """Stop unless pyfim finds the same itemsets with the same counts."""
    theirs = pyfim_runs(matrix, least, kind)["pyfim fpgrowth"]()
    ours = report.itemsets
    salt = np.random.default_rng(0).integers(2**40, size=matrix.shape[1])
    by_code = np.array([salt[int(name)] for name in ours.names], np.int64)
    our_marks = np.diff(np.append(0, np.cumsum(by_code[ours.items]))[ours.offsets]) * ours.counts
    salts = salt.tolist()
    their_marks = [sum(map(salts.__getitem__, items)) * count for items, count in theirs]
    if sorted(our_marks.tolist()) != sorted(their_marks):
        raise SystemExit(f"{len(ours):,} {kind} itemsets here, and {len(theirs):,} others in pyfim")

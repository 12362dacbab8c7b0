"""The analysis behind `--target`: for each target its rules, led by its explanations."""

import numpy as np

from ...gpu_kernels.arrays import Floats, Int32s
from ...gpu_kernels.bitmap import NO_ITEM
from ..data.conditions import Condition
from ..index.index import Index
from ..question import Question
from ..rules.listing import Context, Rules, RuleSupports
from .candidates import log_correction
from .discovery import Discovery
from .explanations import Explanations
from .scores import likelihood_ratio, log_chance
from .stretches import Stretches, read_stretches
from .subgroups import HITS, POOL, Subgroup, padded, widened
from .target import outcomes_of


def find_causes(index: Index, settings: Question) -> dict[str, Rules]:
    stretches = read_stretches(index, compared=settings.against is not None)
    return {each.text: _explain(each, stretches, index, settings) for each in settings.target}


def _explain(target: Condition, stretches: Stretches, index: Index, settings: Question) -> Rules:
    outcomes = outcomes_of(target, settings.per, stretches)
    kinds = [
        rows & stretch
        for stretch in (stretches.present, stretches.baseline)
        if stretch is not None
        for rows in (outcomes.hits, outcomes.pool)
    ]
    found = Discovery(index, settings, stretches, kinds, outcomes.own, target.text)
    subgroups, unit = found.subgroups, found.unit
    totals = found.totals
    leaders, chronic = _explanations(found, settings)
    codes, counts = _listed(found, [each.subgroup for each in leaders])

    scored = subgroups.worth * counts
    log_p = log_chance(scored, totals) + log_correction(subgroups, found.limits, codes)
    if settings.against:  # Where what is chronic has been set aside.
        log_p[: len(leaders)] = [each.log_p for each in leaders]
        strength = likelihood_ratio(scored, totals)
    else:
        strength = counts[HITS] - counts[POOL] * totals[HITS] / (totals[POOL] or 1)
    strength[: len(leaders)] = np.inf
    order = np.argsort(-strength, kind="stable")

    hits, total, *earlier = (
        each.total / unit if index.unit else each.total for each in subgroups.samples
    )
    names, antecedents = _by_name(subgroups.names, codes[order])
    counts = counts[:, order] / unit
    consequents = np.full(len(order), len(names), np.int32), np.full(len(order), float(hits))
    raised_to = found.rules.threshold / unit if found.rules.threshold > found.threshold else 0
    with np.errstate(invalid="ignore"):
        baseline = counts[2] / counts[3] if earlier else None
    return Rules(
        names=[*names, target.text],
        supports=RuleSupports(
            antecedents, consequents[0], counts[HITS], counts[POOL], consequents[1]
        ),
        log_p=np.minimum(log_p[order], 0),
        total=total,
        min_support=settings.share_in_force(hits, raised_to),
        complete=not raised_to,
        target=target.text,
        leading=len(leaders),
        baseline=baseline,
        context=Context(
            hits,
            earlier[HITS] if earlier else None,
            earlier[POOL] if earlier else None,
            cutoff=outcomes.cutoff,
            chronic=tuple(map(subgroups.items, chronic)),
            restating=tuple(sorted(found.restating)),
            left_out=found.fields.left_out,
        ),
    )


def _explanations(found: Discovery, settings: Question) -> Explanations:
    """A field that restates the target leads only if no other explains it: it may be the cause."""
    samples = found.subgroups.samples
    overall = samples[HITS].total / (samples[POOL].total or 1)
    least = max(settings.min_confidence or 0, settings.least_lift * overall)

    def accepts(subgroup: Subgroup) -> bool:
        hits, rows = found.subgroups.count_in_all(subgroup)[:2, 0]
        return hits >= least * rows and (settings.against is not None or found.stands_out(subgroup))

    without = found.explainer(found.restating).explain(accepts)
    if without.leaders or not found.restating:
        return without
    whole = found.explainer().explain(accepts)
    return whole if whole.leaders else without


def _listed(found: Discovery, leaders: list[Subgroup]) -> tuple[Int32s, Floats]:
    """The leaders, and then the other rules, with their weights of each kind."""
    rules, subgroups = found.rules, found.subgroups
    first = padded(leaders, rules.antecedents.shape[1])
    codes = widened(rules.antecedents, first.shape[1])
    others = np.ones(len(codes), np.bool_)
    for each in first:
        others &= (codes != each).any(axis=1)
    counts = np.hstack((subgroups.count(first), found.counts[:, others])) / subgroups.worth
    return np.vstack((first, codes[others])), counts


def _by_name(names: list[str], codes: Int32s) -> tuple[list[str], Int32s]:
    """Codes in the order of their names, which the ranges' are not."""
    order = sorted(range(len(names)), key=names.__getitem__)
    renumbered = np.append(np.argsort(order), NO_ITEM).astype(np.int32)[codes]
    renumbered.view(np.uint32).sort(axis=1)  # Padding sorts last.
    return [names[code] for code in order], renumbered

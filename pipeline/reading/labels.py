"""The label, number or bullet that starts every line of a list of baskets, and is no item."""

import re
from itertools import pairwise

from ...models.errors import InputError
from .cells import head_lines
from .source import Block

_NUMBERED = r"(?:[^\W\d_]+[ _-]?)?#?\d{1,30}(?:[-/]\d+)*"
_NAME = r"[^\W_][\w .'/#-]{0,40}?"
_ENDS = r"(?: |\t|$)"
_BULLETS = r"([-*+•·–—>]|(?:basket|transaction|item|order)s?:)" + _ENDS + r"(?:\[[ x]\] )?"  # noqa: RUF001
_LIST_NUMBERS = r"\(?(\d+)(?:\.?\)|\.(?!\d))"
_BEFORE_BRACKETS = rf"({_NAME})[ \t]*(?:[:=,;|][ \t]*)?(?=(?:\{{.*\}}|\[.*\])[,; ]*$)"
# A colon between bare numbers is a time's, or SPMF's.
_BEFORE_MARK = rf"(?!\d+:[-\d])({_NUMBERED}) *(?::|[.)=]{_ENDS}|[-=]>|(?<= )-{_ENDS})"
_BEFORE_CELL = rf"({_NAME}) *[\t;|](?=[^\t;|\n]*$)"
_BEFORE_ITEMS = rf"({_NUMBERED})(?:[ \t]*[,;|]|[ \t])"
_BEFORE_COLON = rf"({_NAME}) *:{_ENDS}"
_FORMS = (
    *(_BULLETS, _LIST_NUMBERS, _BEFORE_MARK, _BEFORE_BRACKETS),
    *(_BEFORE_CELL, _BEFORE_ITEMS, _BEFORE_COLON),
)
_FORMS_AMONG_NUMBERS = (_BEFORE_CELL,)  # FIMI's numbers are all items, and have one mark between.
_TOO_MANY_FOR_CHANCE = 10
_DIGITS = re.compile(r"\d+")

Label = re.Pattern[str]


def find_label(first: Block, guessing: bool) -> Label | None:
    """What starts nearly all of the first lines. If it may be an item too, refuse to guess."""
    lines = head_lines(first.text[: 2**14])
    numbers = "".join("".join(lines).split()).isdigit()
    for form in _FORMS_AMONG_NUMBERS if numbers else _FORMS:
        label = re.compile(rf'^[ \t]*("?){form}[ \t]*', re.MULTILINE | re.IGNORECASE)
        found = list(filter(None, map(label.match, lines)))
        if len(found) < max(2, 0.8 * len(lines)):
            continue
        names, rests = [each[2] for each in found], [each.string[each.end() :] for each in found]
        if not any(map(str.isalnum, "".join(rests))):
            continue
        if _are_labels(form, names, rests):
            return label
        if guessing and len(found) == len(lines) and _may_be_labels(form, names, rests):
            mark = found[0][0].rstrip(" ")[-1].replace("\t", "tab")
            between = "," if "," in "".join(rests) else "' '"
            raise InputError(
                f"every line starts with something like {names[0]!r}, which may be a label or an "
                "item. For items, give --no-header. For labels, give --no-header "
                f"--separator '{mark}' --items-field 2 --item-separator {between}"
            )
    return None


def without_labels(label: Label, block: Block) -> Block:
    for number, line in enumerate(block.text.split("\n"), block.line):
        if line.strip() and not label.match(line):
            raise InputError(
                f"line {number} lacks the label that starts the other lines: {line[:60]!r}. Mend "
                "it, give --skip-lines for a title, or give --no-header and --separator to keep "
                "the labels as items"
            )
    return Block(label.sub(r"\1", block.text), block.line)


def _are_labels(form: str, names: list[str], rests: list[str]) -> bool:
    distinct = len(set(names)) == len(names)
    if form in (_BULLETS, _LIST_NUMBERS):  # Lists may start again, and Markdown's may stay at 1.
        return form == _BULLETS or distinct or names[0] == "1"
    text = "\n".join(rests)
    if form == _BEFORE_BRACKETS:  # Not `sizes[0]`.
        return len(set(names)) > 1 and "," in text
    if not distinct or not all(map(_DIGITS.search, names)):
        return False
    numbers = [int(_DIGITS.findall(name)[-1]) for name in names]
    if form == _BEFORE_CELL:
        return "," in text or (numbers == sorted(numbers) and _are_spaced_numbers(rests))
    alike = r"(?<![^\s,;|])" + _DIGITS.sub(r"\\d+", re.escape(names[0]))
    if form != _BEFORE_ITEMS:  # Not `q1: yes, q2: no`.
        return not re.search(f"{alike} *[:=]", text)
    # With no mark, labels must count the lines or rise for long, and look like no item.
    steps = {b - a for a, b in pairwise(numbers)}
    counts = len(names) > 2 and len(steps) == 1
    rises = len(names) >= _TOO_MANY_FOR_CHANCE and min(steps) > 0
    one_form = len({_DIGITS.sub("0", name) for name in names}) == 1
    return (counts or rises) and one_form and not re.search(rf"{alike}\b", text)


def _are_spaced_numbers(rests: list[str]) -> bool:
    words = " ".join(rests).split()
    return len(words) > len(rests) and all(map(str.isdigit, words))


def _may_be_labels(form: str, names: list[str], rests: list[str]) -> bool:
    """Names and repeated ids. One name on every line, as in `size: large`, is an item's."""
    if len(set(names)) == 1:
        return False
    if form == _BEFORE_CELL:
        ids = all(map(_DIGITS.search, names)) and len(set(names)) == len(names)
        several = re.compile(r",|[^\W\d] +\w" if ids else ",")
        most = 2 * sum(map(bool, map(several.search, rests))) > len(rests)
        return most or _are_spaced_numbers(rests)
    return form == _BEFORE_COLON and not any(":" in rest for rest in rests)

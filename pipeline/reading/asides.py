"""Lines among the records that are surely none, and are skipped: dividers, comments and footers."""

import logging
import re
from collections.abc import Iterable, Iterator

from .cells import SEPARATORS
from .source import Block

log = logging.getLogger(__name__)

# `Total: 80`, `End of report`, `(80 rows)`. A workbook's cells come in quotes.
FOOTER = re.compile(
    r'^[ "]*+((grand )?totals?[\t;,|: "]++\d[\d,.]*+( [a-z]+s)?|end of (report|file|data|list)'
    r"|\(?\d[\d,.]*+ (rows?|records|baskets|transactions|orders)( selected| affected)?\)?)"
    r'[\t;,|. "]*+$',
    re.IGNORECASE | re.MULTILINE,
)
# Among baskets, a first cell of `Total` may be a product.
TABLE_FOOTER = re.compile(
    rf'^[\t;,| "]*+(grand )?totals?:?[ "]*+([\t;,|]|$)|{FOOTER.pattern}', FOOTER.flags
)
# `---`, `===,===`, `* * *` and code fences. Other rows of stars may be ratings.
_DIVIDER = r'(?:[-=_~#] ?){3}[-=_~#+\t;,| "]*+|\* \* \*[* ]*+|```\w*+'
# `# Monday`, but not `#sale`, `# 2 pencil` or a line of several cells.
_COMMENT = r"#++(?: (?!\d)[^\t;,|\n]*+)?[\t;,| ]*+"
_SIGN = re.compile(r'\n[ "]{0,3}(?:[-=_~*] ?[-=_~*]|```|#)')  # Far quicker to search for.


def without_dividers(blocks: Iterable[Block], comments: bool) -> Iterator[Block]:
    """They become blank lines, so that the others keep their numbers. So may comments."""
    either = f"{_DIVIDER}|{_COMMENT}" if comments else _DIVIDER
    form, told = re.compile(rf'^[ "]{{0,3}}(?:{either})$', re.MULTILINE), False
    for block in blocks:
        signed = _SIGN.match(f"\n{block.text[:8]}") or _SIGN.search(block.text)
        if spans := signed and list(_outside_cells(form, block.text)):
            if not told:
                line = block.line + block.text.count("\n", 0, spans[0][0])
                log.info("line %d is a divider or a comment, and such lines are skipped", line)
            starts, ends = zip(*spans, strict=True)
            kept = map(slice, (0, *ends), (*starts, None))
            block, told = Block("".join(block.text[each] for each in kept), block.line), True
        if not block.text.isspace():
            yield block


def without_footer(blocks: Iterable[Block], form: re.Pattern[str]) -> Iterator[Block]:
    """The last line may sum up the others. Only such a line waits for the next block."""
    footer = None
    for block in blocks:
        if footer:
            yield footer
        above, _, last = block.text.rstrip(f"\n{SEPARATORS} ").rpartition("\n")
        recent = above[-(2**16) :]
        if above and form.match(last) and not (form.search(recent) or last in recent):
            footer = block.without_first(above.count("\n") + 1)
            yield Block(f"{above}\n", block.line)
        else:
            footer = None
            yield block
    if footer:
        log.info("line %d is a total or a footer, and is skipped", footer.line)


def _outside_cells(form: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """The spans of the lines that match, but for those in a quoted cell of several lines."""
    quotes = counted = 0
    for found in form.finditer(text):
        quotes, counted = quotes + text.count('"', counted, found.start()), found.start()
        if quotes % 2 == found[0].count('"') % 2 == 0:
            yield found.span()

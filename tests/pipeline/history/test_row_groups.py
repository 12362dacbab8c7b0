import msgspec
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ebbmine import Transactions, mine
from ebbmine.models.data.conditions import parse_condition
from ebbmine.models.data.order_lines import LINE_END
from ebbmine.models.data.quantities import NO_TIME
from ebbmine.models.data.ragged import offsets_of
from ebbmine.models.data.selection import Selection
from ebbmine.models.data.transactions import encode
from ebbmine.models.index import column_index
from ebbmine.pipeline.history.asking import reports_on
from ebbmine.pipeline.history.columns import Counts
from ebbmine.pipeline.history.files import history_of
from ebbmine.pipeline.history.row_groups import RowGroup
from ebbmine.pipeline.reading.assembly import Portion
from ebbmine.pipeline.settings import Settings
from ebbmine.pipeline.views import views_of

NAMES = st.sampled_from(["tea", "a=1", "a=2", "a=3", "b=x=y", " a=1.5", "=", "c=1"])
TIMES = st.sampled_from([NO_TIME, 0, 5, 2**63 - 1, -(2**63)])


@settings(max_examples=60)
@given(st.lists(st.tuples(st.lists(NAMES, max_size=4), TIMES, st.booleans()), min_size=1))
def test_chosen_rows_come_back_as_they_went_in(records):
    baskets, times, chosen = zip(*records, strict=True)
    names, items = encode([name for basket in baskets for name in basket])
    rows = Transactions(names, offsets_of(list(map(len, baskets))), items, np.array(times))
    group = msgspec.msgpack.decode(msgspec.msgpack.encode(RowGroup.of(rows)), type=RowGroup)
    back = group.rows(np.array(chosen))
    back.check()
    found = [(back.basket(row), time) for row, time in enumerate(back.times.tolist())]
    assert found == [(set(basket), time) for basket, time, wanted in records if wanted]


def test_a_group_that_becomes_an_item_is_in_each_of_a_baskets_lines():
    names, items = encode(["tea", LINE_END, "jam", LINE_END, "tea", LINE_END])
    rows = Transactions(names, offsets_of([4, 0, 2]), items, None, np.int32([0, 1, 1]), ["x", "y"])
    back = RowGroup.of(rows).with_groups_as(" store=").rows()
    left = Selection([parse_condition("store=x")], None)(back)
    assert (len(left), left.basket(0)) == (1, {"tea", "jam", " store=x", LINE_END})
    assert [back.basket(row) - {LINE_END} for row in (1, 2)] == [{" store=y"}, {"tea", " store=y"}]


def test_numbers_of_every_width_take_only_their_bits():
    for bits in 1, 2, 4, 8, 16, 32:
        numbers = np.random.default_rng(bits).integers(2**bits, size=1001)
        packed = Counts.of(numbers)
        assert packed.read().tolist() == numbers.tolist()
        assert len(packed.packed.data) < 1024 * bits / 8 + 20


def test_a_field_of_hundreds_of_values_is_counted_from_its_column(monkeypatch):
    monkeypatch.setattr(column_index, "_JOINED", 0)
    draws = np.random.default_rng(0).integers([600, 3], size=(5000, 2))
    baskets = [[f"user={user}", f"os={os}"] for user, os in draws]
    views = views_of(Settings(min_count=3))
    history = history_of([Portion.of(Transactions.from_baskets(baskets))], views.reading)
    (report,) = reports_on(history, views)
    assert report == mine(baskets, min_count=3)
    assert len(report.itemsets) > 1000

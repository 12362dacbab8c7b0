"""Python's miners: saved, loaded, copied, finished, shared by threads, and shown."""

import copy
import io
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from ebbmine import FadingMiner, InputError, WindowMiner, mine
from ebbmine.pipeline import saving

TIMED = {"time_field": "at", "items_field": "items"}
MINERS = {
    "count": (WindowMiner, {"window": 100, "slide": 20, "changes": True, "max_basket": 3}),
    "whole": (WindowMiner, {"where": "n>2", "min_support": "2.5%", "max_memory": "1MiB"}),
    "groups": (WindowMiner, TIMED | {"window": "2m", "group_by": "n", "time_zone": "Asia/Tokyo"}),
    "stretch": (WindowMiner, TIMED | {"from_": datetime(2023, 11, 14, 22, 15), "rules": True}),
    "sessions": (WindowMiner, TIMED | {"last": "5m", "id_field": "id", "session_gap": "200s"}),
    "keys": (WindowMiner, {"window": 400, "key_field": "id", "bins": {"n": [2]}}),
    "fading": (FadingMiner, TIMED | {"half_life": "1m", "exclude": "a"}),
}


@pytest.fixture(scope="module")
def records():
    rng = random.Random(2)
    return [
        {"items": items, "n": rng.randrange(5), "id": rng.randrange(300), "at": 1_700_000_000 + row}
        for row in range(600)
        for items in [rng.sample("abcdefg", rng.randint(1, 4))]
    ]


@pytest.mark.parametrize(("kind", "settings"), MINERS.values(), ids=MINERS)
def test_neither_saving_nor_loading_changes_a_report(records, tmp_path, kind, settings):
    plain, saved, loaded = (kind(**settings) for _ in range(3))
    for start in (0, *range(10, 610, 120)):
        saved.save(tmp_path / "saved")
        loaded = kind.load(tmp_path / "saved")
        part = records[start : start + 120 if start else 10]
        assert plain.update(part) == saved.update(part) == loaded.update(part)
    copies = [saved, loaded, copy.copy(loaded), pickle.loads(pickle.dumps(saved))]
    last = plain.finish()
    assert last or plain.report().total
    for each in copies:
        assert each.finish() == last
        assert (each.set_aside, each.settings) == (plain.set_aside, plain.settings)
    assert [each.name for each in tmp_path.iterdir()] == ["saved"]


def test_a_loaded_miner_knows_the_fields_that_it_has_seen():
    miner = WindowMiner(fields=["a", "b"], where="c!=1")
    miner.update([{"a": 1, "b": 2, "c": 3}])
    (loaded := copy.deepcopy(miner)).update([{"a": 1}])
    assert loaded.report().total == 2


def test_a_file_that_cannot_be_loaded_is_named(tmp_path):
    WindowMiner().save(path := tmp_path / "miner")
    data = path.read_bytes()
    with pytest.raises(InputError, match="is of a WindowMiner"):
        FadingMiner.load(path)
    saved, parts = saving.read(io.BytesIO(data), "")
    saved.format += 1
    saving.write(newer := io.BytesIO(), saved, parts)
    for bad, message in [
        (b"", "not a miner"),
        (pickle.dumps(WindowMiner()), "not a miner"),
        (data[:-1], "damaged"),
        (data[:50] + bytes([data[50] ^ 1]) + data[51:], "damaged"),
        (newer.getvalue(), "reads up to"),
    ]:
        path.write_bytes(bad)
        with pytest.raises(InputError, match=f"miner .*{message}"):
            WindowMiner.load(path)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError("the disk is full")

    (path := tmp_path / "miner").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(OSError, match="full"):
        WindowMiner().save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_finish_ends_the_open_sessions():
    miner = WindowMiner(
        id_field="id", items_field="x", time_field="t", session_gap="1h", max_basket=2, where="t>0"
    )
    miner.update([{"id": 1, "x": x, "t": 1_700_000_000 + t} for t, x in enumerate("ab")])
    assert miner.report().total == 0
    assert [each.total for each in miner.finish()] == [1]


def test_reports_from_another_thread_disturb_no_update(records):
    baskets = [each["items"] for each in records] * 5
    alone, shared = (WindowMiner(window=200, slide=20) for _ in range(2))
    with ThreadPoolExecutor(1) as thread:
        updating = thread.submit(
            lambda: [r for at in range(0, 3000, 150) for r in shared.update(baskets[at : at + 150])]
        )
        while not updating.done():
            assert shared.report().position % 150 == 0
    assert updating.result() == alone.update(baskets)


@pytest.mark.parametrize("count", [0, 20])
def test_tables_have_counts_and_lists(count):
    report = mine([["a", "b"], ["a", "b", "c"], ["c"]] * count)
    for listed, entries in ((report, report.itemsets), (report.rules(), report.rules())):
        rows = [
            {
                name: list(v) if type(v) is tuple else v
                for name, v in each._asdict().items()
                if v is not None
            }
            for each in entries
        ]
        assert bool(rows) == bool(count)
        assert listed.to_arrow().to_pylist() == listed.to_polars().to_dicts() == rows
        assert str(listed.to_arrow().schema.types[0]) == "list<item: string>"


def test_a_notebook_shows_text_as_text():
    miner = WindowMiner()
    miner.update([["<script>", "b&c"], ["d"]] * 20, groups=["<i>"] * 40)
    for shown in (miner.report("<i>"), miner.report("<i>").rules()):
        page = shown._repr_html_()
        assert "&lt;script&gt;" in page
        assert "<td>20</td>" in page
        assert "<script>" not in page
        assert "<i>" not in page

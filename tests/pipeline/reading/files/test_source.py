"""Several files, archives and compression, and the line that says what was read."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet
import pytest
from command_line import ebbmine

from ebbmine import InputError

PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.Codec("zstd").compress(data, asbytes=True),
    "zip": lambda data: zipped({"__MACOSX/._a.tsv": b"\0", "inner/": b"", "inner/a.tsv": data}),
}


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def parquet(columns, **options):
    pyarrow.parquet.write_table(pa.table(columns), data := io.BytesIO(), **options)
    return data.getvalue()


@pytest.mark.parametrize("kind", PACKERS)
def test_a_packed_file_is_read_as_the_file_in_it(read, kind):
    pack = PACKERS[kind]
    assert read(pack(b"a, b\tc\nc\n"), f"a.tsv.{kind}") == [{"a, b", "c"}, {"c"}]
    assert read(pack(parquet({"items": [["a"]]})), "data") == [{"a"}]
    with pytest.raises(InputError, match=r"data\.csv: "):
        read(pack(b"a b\n" * 99)[:-9])


def test_a_folder_several_paths_and_a_zip_are_one_stream(tmp_path, read):
    days = {"day10.csv": "item,id\nrum,2\nfigs,3\n", "day9.csv": "id;item\n1;oats\n2;kale\n"}
    assert read(zipped(days), id_field="id", items_field="item") == [
        {"oats"}, {"kale", "rum"}, {"figs"}
    ]  # fmt: skip
    (folder := tmp_path / "days").mkdir()
    for name, text in (days | {"_SUCCESS": "", ".day9.csv.crc": "\0"}).items():
        (folder / name).write_text(text)
    flags = ["--id-field", "id", "--items-field", "item", "--min-count", 1, "--format", "jsonl"]
    for paths in ([folder], [folder / name for name in days]):
        assert ebbmine("mine", *paths, *flags).counts == {"oats": 1, "kale rum": 1, "figs": 1}
    (folder / "day11.csv").write_text("id,item\n4,a,b\n")
    assert "day11.csv: line 2" in ebbmine("mine", folder, *flags).errors


def test_one_line_says_what_was_read(tmp_path):
    (path := tmp_path / "a.csv").write_text("1;oats;rum\n2;rum\n3;figs\n")
    outcome = ebbmine("mine", path, "--skip-columns", 1, "--format", "jsonl")
    assert outcome.errors == (
        "ebbmine: read 3 transactions with 3 items as baskets "
        """(--no-header --separator ';' --skip-columns 1); the first is ["oats", "rum"]\n"""
    )


def test_times_beyond_the_range_of_nanoseconds_do_not_wrap(read_batches, caplog):
    times = [datetime(1650, 1, 1), datetime(9999, 12, 31), datetime(2500, 1, 1)]
    content = parquet({"items": [["a"]] * 3, "t": times}, use_deprecated_int96_timestamps=True)
    (batch,) = read_batches(content, time_field="t")
    assert batch.times.tolist() == [(times[0] - datetime(1970, 1, 1)).total_seconds() * 1000]
    assert "2 set aside: further in the future" in caplog.text


RECORDS = [{"n": 12345 + number} for number in range(99)]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("longest_held", [64, 2**20])
def test_an_object_is_unwrapped_by_its_lone_key_or_by_the_flag(read, monkeypatch, longest_held):
    monkeypatch.setattr("ebbmine.pipeline.reading.files.json_document.LARGE_BLOCK", longest_held)
    expected = [{f"n={each['n']}"} for each in RECORDS]
    assert read(json.dumps({"rows": RECORDS}), fields="*") == expected
    page = json.dumps({"rows": RECORDS, "next": 10**300})
    with pytest.raises(InputError, match="--records-field rows"):
        read(page, fields="n")
    assert read(f"{page}\n{page}\n", fields="n", records_field="rows") == expected * 2
    assert read(f'{{"a": [], "data": {page}}}', fields="n", records_field="data.rows") == expected
    with pytest.raises(InputError, match=r"no record has a field 'row'.*rows, next"):
        read(page, fields="n", records_field="row")


def test_a_record_that_holds_objects_is_one_record(read):
    assert read('{"code":7,"tags":[{"k":"x"},{"k":"y"}]}', fields="*") == [
        {"code=7", "tags.k=x", "tags.k=y"}
    ]
    assert read('{"lines":[{"sku":"x"},{"sku":"y"}]}', items_field="lines.sku") == [{"x", "y"}]


@pytest.mark.usefixtures("any_block_size")
def test_only_a_record_has_a_limit_and_not_the_line_that_holds_many(read, monkeypatch):
    monkeypatch.setattr("ebbmine.pipeline.reading.files.source.CHUNK_SIZE", 256)
    monkeypatch.setattr("ebbmine.pipeline.reading.files.json_document.LONGEST_RECORD", 500)
    assert len(read(json.dumps(RECORDS), fields="*")) == 99
    with pytest.raises(InputError, match=r"at most 500 characters.*--records-field"):
        read(json.dumps({"n": 1, "rows": RECORDS}), fields="*")


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (b"a,b\n", "--sheet 1"),
        (b"a,b\n", "--records-field a"),
        (b"a,b\n", "--time-format excel"),
        (b"a,b\n1,2\n", "--item-separator , --fields a"),
        (b'["a"]\n', "--skip-columns 1"),
        (parquet({"items": [["a"]]}), "--encoding cp1252"),
    ],
    ids=range(6),
)
def test_an_option_that_cannot_apply_is_an_error(tmp_path, content, flags):
    (path := tmp_path / "data").write_bytes(content)
    outcome = ebbmine("mine", path, *flags.split())
    assert outcome.status == 2
    assert flags.split()[0][2:] in outcome.errors

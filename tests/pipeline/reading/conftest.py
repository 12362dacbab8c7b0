import pytest

from ebbmine.pipeline.reading.files import read_files
from ebbmine.pipeline.reading.settings import ReadingSettings


@pytest.fixture
def read_batches(tmp_path):
    def read(content, name="data.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_files([str(path)], ReadingSettings(**settings)))

    return read


@pytest.fixture
def read(read_batches):
    """Saves a file and gives its baskets as sets."""
    return lambda *args, **settings: [
        batch.basket(row) for batch in read_batches(*args, **settings) for row in range(len(batch))
    ]


@pytest.fixture(params=["whole", "in small blocks"])
def any_block_size(request, monkeypatch):
    """Small blocks take a short file down the paths of a long one, the fast ones among them."""
    if request.param != "whole":
        monkeypatch.setattr("ebbmine.pipeline.reading.source.BLOCK_SIZE", 256)
        monkeypatch.setattr("ebbmine.pipeline.reading.source.LARGE_BLOCK", 0)

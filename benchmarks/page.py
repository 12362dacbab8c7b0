"""How long the dashboard's page takes from a gesture to the painted answer, on a million rows.

    uv run python benchmarks/page.py

It needs Chromium. The rows are a day of requests with ten fields, and an hour in which one pair of
values fails.
"""

import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from playwright.sync_api import Page, sync_playwright

ROWS, ROUNDS = 1_000_000, 5
VALUES = {"route": 40, "os": 4, "version": 12, "region": 6, "host": 200, "browser": 8, "plan": 3}
VALUES |= {"tenant": 500, "method": 4}
SPIKE = 0.702, 0.738
STOPWATCH = """place => { window.took = new Promise((resolve) => {
  const text = () => document.querySelector(place)?.textContent;
  const before = text();
  let start;
  addEventListener("pointerup", () => { start = performance.now(); }, { once: true });
  new MutationObserver(() => {
    if (start && text() && text() !== before && !text().includes("Reading")) {
      requestAnimationFrame(() => resolve(performance.now() - start));
    }
  }).observe(document.body, { subtree: true, childList: true, characterData: true });
}); }"""


def write_requests(file: Path) -> None:
    rng, day = np.random.default_rng(0), np.arange(ROWS) / ROWS
    columns = {"time": 1_772_323_200_000 + (day * 86_400_000).astype(np.int64)}
    for field, count in VALUES.items():
        shares = 1 / np.arange(1, count + 1)
        columns[field] = rng.choice([f"v{n}" for n in range(count)], ROWS, p=shares / shares.sum())
    broken = (columns["os"] == "v1") & (columns["version"] == "v2") & (abs(day - 0.72) < 0.02)
    columns["status"] = np.where(rng.random(ROWS) < 0.004 + 0.5 * broken, 500, 200)
    pq.write_table(pa.table(columns), file)


def drag(page: Page, first: float, last: float) -> None:
    page.locator("#plot").scroll_into_view_if_needed()
    box = page.locator("#plot").bounding_box()
    assert box
    page.mouse.move(box["x"] + first * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + last * box["width"], box["y"] + 50)
    page.mouse.up()


def gestures(page: Page) -> Iterator[tuple[str, float]]:
    """Each comes after a pause for reading."""
    item, exclude = page.locator("#itemsets .item").first, page.get_by_text("Exclude it")
    for name, gesture, place in (
        ("Drag over the hour", lambda: drag(page, *SPIKE), "#summary h2"),
        ("Drag over 80%, against the rest", lambda: drag(page, 0.202, 0.999), "#summary h2"),
        ("Click an item: its trend", item.click, "#trend p"),
        ("Exclude it", exclude.click, "#summary h2"),
        ("Click an item: its suggestions", item.click, "#suggestions table"),
    ):
        page.wait_for_timeout(3000)
        page.evaluate(STOPWATCH, place)
        gesture()
        yield name, page.evaluate("took")


def main() -> None:
    times = defaultdict(list)
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_requests(file := Path(folder) / "requests.parquet")
        flags = ["--fields=*", "--time-field=time", "--target=status>=500", "--port=0"]
        command = [sys.executable, "-m", "ebbmine", "dashboard", str(file), *flags]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as served:
            try:
                assert served.stdout
                url = served.stdout.readline().strip()
                for _ in range(ROUNDS):
                    page.goto(url)
                    for name, milliseconds in gestures(page):
                        times[name].append(milliseconds)
            finally:
                served.terminate()
    for name, each in times.items():
        print(f"{name}: first {each[0]:.0f} ms, median {median(each):.0f} ms")


if __name__ == "__main__":
    main()

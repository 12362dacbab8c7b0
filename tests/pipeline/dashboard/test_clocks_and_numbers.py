"""The page on a file from the night in which Berlin's clocks go from 2:00 to 3:00."""

import pandas as pd
import pytest
from browsers import expect, watched_page
from published import running

MINUTES = 180
LOG = pd.DataFrame(
    {
        "time": pd.date_range("2026-03-29T00:00Z", periods=6 * MINUTES, freq="10s"),
        "version": ["1.1", "1.10", "1.10"] * 2 * MINUTES,
        "os": ["ios", "web"] * 3 * MINUTES,
    }
)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    LOG.to_csv(path := tmp_path_factory.mktemp("log") / "log.csv", index=False)
    flags = "--time-field", "time", "--fields", "version,os", "--port", 0
    with running("dashboard", path, *flags) as served:
        yield served.stdout.readline().strip()


@pytest.fixture
def page(browser, url):
    with watched_page(browser, url, timezone_id="Europe/Berlin", locale="en-GB") as page:
        page.goto(url)
        yield page


def ask(page, **fields):
    for label, text in fields.items():
        page.get_by_label(label).fill(text)
    page.keyboard.press("Enter")
    return page.locator("#summary")


def test_the_axis_has_each_local_time_at_its_own_place(page):
    expect(page.locator("#plot svg")).to_contain_text("4:30")
    width = float(page.locator("#plot svg").get_attribute("width"))
    ticks = page.locator("#plot svg > g:last-child text").all()
    places = {it.text_content(): (float(it.get_attribute("x")) - 4) / width for it in ticks}
    assert not any(each.startswith("2:") for each in places)
    wanted = {"1:00": 0, "1:30": 30 / MINUTES, "3:00": 60 / MINUTES, "4:30": 150 / MINUTES}
    assert {each: places[each] for each in wanted} == pytest.approx(wanted, abs=0.01)


def test_a_stretch_over_the_change_of_clocks_names_both_zones(page):
    summary = ask(page, Stretch="2026-03-29 01:30..2026-03-29 03:30")
    expect(summary).to_contain_text("360 transactions")
    expect(summary).to_contain_text("1:30 CET")
    expect(summary).to_contain_text("3:30 CEST")


def test_a_date_alone_is_its_day(page):
    expect(ask(page, Stretch="2026-03-29")).to_contain_text(f"{len(LOG):,} transactions")
    expect(page.get_by_label("Stretch")).to_have_value("2026-03-29 00:00..2026-03-30 00:00")


def test_a_stretch_of_transactions_does_not_pass_for_all_the_time(page):
    summary = ask(page, Stretch="100", Against="200")
    expect(summary).to_contain_text("The last 100 of")
    expect(summary).to_contain_text("against 200 transactions before them")


def test_an_item_that_looks_like_a_number_is_explained_alone(page, url):
    page.goto(f"{url}/?about=version=1.1")
    page.get_by_role("link", name="Explain it").click()
    expect(page.locator(".causes h2")).to_contain_text("33.3%")

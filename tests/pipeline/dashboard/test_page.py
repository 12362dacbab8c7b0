"""The page, in headless Chromium."""

import os
import shutil
from itertools import combinations

import pytest
from playwright.sync_api import expect, sync_playwright
from published import change_event, itemsets_event, rules_event

SHOP = {"tea": 38, "milk": 40, "jam": 20, "scone": 10, "tea+milk": 30, "jam+scone": 9}
PHONE = {"width": 360, "height": 740}

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if not path:
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("install Chromium to test the page")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def page(browser, dashboard):
    """Whatever a test does, the page must raise no error and ask no other server for anything."""
    page, errors, asked = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: asked.append(request.url))
    yield page
    page.close()
    assert errors == []
    assert {url[: len(dashboard.url)] for url in asked} == {dashboard.url}


def test_the_page_fills_by_itself_as_events_come(dashboard, page):
    dashboard.status = dashboard.status._replace(has_topics=False)
    page.goto(dashboard.url)
    expect(page.locator("#waiting")).to_contain_text("No pipeline called shop")
    dashboard.status = dashboard.status._replace(has_topics=True)
    expect(page.locator("#waiting")).to_contain_text("No reports yet")

    dashboard.show(
        itemsets_event(SHOP),
        itemsets_event(SHOP | {"tea+milk": 33}, seq=2),
        itemsets_event(SHOP | {"tea+milk": 37}, miner="fading", final=False, complete=False),
        rules_event("tea", "milk"),
        change_event("jam", "scone"),
    )
    first_row = page.locator("#itemsets tbody tr").first
    expect(first_row.locator("td")).to_have_text(["milktea", "33.0%", "37.0%"])
    assert len(first_row.locator(".window polyline").get_attribute("points").split()) == 2
    expect(page.locator("#fading .badge")).to_have_text(["provisional", "incomplete"])
    expect(page.locator("#graph line")).to_have_count(2)
    expect(page.locator("#rules tbody")).to_contain_text("tea→milk75%")
    expect(page.locator("#changes tbody")).to_contain_text("surgedjamscone0.4% → 5.2%")


def test_the_group_picker_and_the_search_narrow_the_page_and_survive_a_reload(dashboard, page):
    dashboard.show(itemsets_event({"ham+egg": 5}, group="York"), itemsets_event(SHOP, group="A&B"))
    page.goto(dashboard.url)
    items = page.locator("#itemsets .item")
    expect(items).to_have_text(["egg", "ham"])
    page.select_option("#group", "A&B")
    expect(items).to_have_text(["milk", "tea", "jam", "scone"])
    page.fill("#search", "SCO")
    expect(items).to_have_text(["jam", "scone"])
    page.reload()
    expect(items).to_have_text(["jam", "scone"])
    page.fill("#search", "caviar")
    expect(page.locator("#itemsets")).to_have_text("Nothing here holds “caviar”.")


def test_a_targets_rules_are_shown_as_causes_without_their_variations(dashboard, page):
    event = rules_event("os=ios", "status=500", target="status=500", leading=1)
    event["rules"] += rules_event("app=4.2", "status=500")["rules"]
    event["rules"][0]["risk_ratio"] = None
    dashboard.show(itemsets_event(SHOP), event)
    page.goto(dashboard.url)
    expect(page.locator("#rules tbody tr")).to_have_text(["os=ios→status=50075%∞30.0%"])


def test_names_are_shown_as_text(dashboard, page):
    name = '<b id="made">Fish</b> &amp; "chips"'
    dashboard.show(
        itemsets_event({f"{name}+peas": 5}, group=name),
        rules_event(name, "peas", group=name),
        change_event(name, group=name),
    )
    page.goto(dashboard.url)
    for place in ("#itemsets", "#graph", "#rules", "#changes", "#group"):
        expect(page.locator(place)).to_contain_text(name)
    assert page.locator("#made").count() == 0


def test_losing_kafka_or_the_server_is_said_and_the_last_report_stays(dashboard, page):
    dashboard.show(itemsets_event(SHOP))
    page.goto(dashboard.url)
    expect(page.locator("#status")).to_have_text("Connected")
    dashboard.status = dashboard.status._replace(connected=False)
    expect(page.locator("#alert")).to_contain_text("lost Kafka")
    dashboard.stop_serving()
    expect(page.locator("#alert")).to_contain_text("does not answer")
    expect(page.locator("#status")).to_have_text("Disconnected")
    expect(page.locator("#itemsets")).to_contain_text("30.0%")


@pytest.mark.parametrize("screen", [PHONE, {"width": 1280, "height": 800}])
def test_long_names_fit_the_screen_and_no_label_of_the_graph_hides_another(dashboard, page, screen):
    names = [f"{n} WHITE HANGING HEART T-LIGHT HOLDER, LARGE, SET OF SIX" for n in range(30)]
    pairs = {f"{name}+{names[n // 4]}": 60 - n for n, name in enumerate(names) if n}
    dashboard.show(
        itemsets_event(pairs, 1000, group=names[0]), change_event(*names[:2], group=names[0])
    )
    page.set_viewport_size(screen)
    page.goto(dashboard.url)
    expect(page.locator("#graph rect").first).to_be_visible()
    assert page.locator("html").evaluate("root => root.scrollWidth") == screen["width"]
    boxes = [label.bounding_box() for label in page.locator("#graph rect").all()]
    assert len(boxes) > 5
    for a, b in combinations(boxes, 2):
        assert any(
            a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at]
            for at, size in (("x", "width"), ("y", "height"))
        )


def test_dark_mode_follows_the_system(dashboard, page):
    page.goto(dashboard.url)
    shades = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colour = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
        shades.append(int(colour.removeprefix("rgb(").split(",")[0]))
    assert shades[0] > 200 > 50 > shades[1]

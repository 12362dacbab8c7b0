"""The page, in a headless browser, without a history."""

import re
import time
from itertools import combinations

import pytest
from browsers import PHONE, assert_accessible, expect, saved_lines, watched_page
from published import (
    change_event,
    envelope,
    itemsets_event,
    rules_event,
)

SHOP = {"tea": 38, "milk": 40, "jam": 20, "scone": 10, "tea+milk": 30, "jam+scone": 9}


@pytest.fixture
def page(browser, dashboard):
    with watched_page(browser, dashboard.url) as page:
        yield page


def test_the_page_fills_by_itself_as_events_come(dashboard, page):
    dashboard.status = dashboard.status._replace(has_topics=False)
    page.goto(dashboard.url)
    expect(page.locator("#notice")).to_contain_text("No pipeline called shop")
    dashboard.status = dashboard.status._replace(has_topics=True)
    expect(page.locator("#notice")).to_contain_text("No reports yet")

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
    expect(page.locator(".view.fading .badge")).to_have_text(["incomplete", "provisional"])
    expect(page.locator("#pairs line")).to_have_count(2)
    expect(page.locator("#rules tbody")).to_contain_text("tea→milk75.0%")
    expect(page.locator("#changes tbody")).to_contain_text("surgedjamscone0.40% → 5.2%")
    expect(page.locator("#explore")).to_be_hidden()
    assert_accessible(page)


def test_without_a_history_no_views_figures_pass_for_the_answer_to_a_question(dashboard, page):
    dashboard.show(itemsets_event(SHOP))
    page.goto(f"{dashboard.url}/?where=tea")
    expect(page.locator("#notice")).to_contain_text("no history")
    expect(page.locator("#itemsets")).to_have_count(0)
    page.get_by_role("link", name="Show the latest reports").click()
    expect(page.locator("#itemsets")).to_contain_text("30.0%")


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
    expect(page.locator("#itemsets .empty")).to_have_text("No row passes the filter.")


def test_the_address_holds_every_choice_and_back_undoes_it(dashboard, page):
    dashboard.show(
        itemsets_event(SHOP, view="chain"),
        itemsets_event({"ham+egg": 5}, view="stores", group="York"),
    )
    page.goto(dashboard.url)
    items = page.locator("#itemsets .item")
    items.get_by_text("jam").click()
    expect(items).to_have_text(["jam", "scone"])
    page.get_by_role("link", name="Exclude").click()
    expect(items).to_have_text(["milk", "tea"])
    page.get_by_role("link", name="stores").click()
    expect(page).to_have_url(f"{dashboard.url}/?without=jam&view=stores&group=York")
    expect(items).to_have_text(["egg", "ham"])
    for before in (["milk", "tea"], ["jam", "scone"], ["milk", "tea", "jam", "scone"]):
        page.go_back()
        expect(items).to_have_text(before)


def test_a_long_table_says_how_long_and_gives_the_rest(dashboard, page):
    dashboard.show(itemsets_event({f"tea+{n}": 5 for n in range(115)}))
    page.goto(dashboard.url)
    expect(page.locator("#itemsets footer")).to_contain_text("40 of 115 rows")
    assert len(saved_lines(page, "#itemsets")) == 116
    page.locator("#itemsets").get_by_text("Show more").click()
    expect(page.locator("#itemsets tbody tr")).to_have_count(115)


def test_typing_asks_one_question(dashboard, page):
    dashboard.show(itemsets_event(SHOP))
    page.clock.install()
    page.goto(dashboard.url)
    expect(page.locator("#itemsets .item")).to_have_count(4)
    searches = set()
    page.on("request", lambda request: searches.update(re.findall(r"search=(\w+)", request.url)))
    page.clock.pause_at(time.time() + 5)
    page.locator("#search").press_sequentially("scone")
    page.clock.resume()
    expect(page.locator("#itemsets .item")).to_have_count(2)
    assert searches == {"scone"}


@pytest.mark.parametrize("used", ["jam", "tea"])
def test_focus_and_selection_survive_a_report_that_reorders_the_rows(dashboard, page, used):
    dashboard.show(itemsets_event(SHOP))
    page.goto(dashboard.url)
    items = page.locator("#itemsets .item")
    item = items.filter(has_text=used)
    item.focus()
    item.select_text()
    dashboard.show(itemsets_event(SHOP | {"tea+milk": 8}, seq=2))
    expect(items).to_have_text(["jam", "scone", "milk", "tea"])
    expect(item).to_be_focused()
    assert page.evaluate("String(getSelection())") == used


def test_an_empty_table_gives_its_true_reason(dashboard, page):
    empty = itemsets_event({}) | {"total": 0}
    dashboard.show(empty, seeks_changes=False)
    page.goto(dashboard.url)
    expect(page.locator("#itemsets .empty")).to_have_text("No transaction is in this stretch.")
    expect(page.locator("#changes .empty")).to_contain_text("turned off")


def test_a_card_has_its_stretch_on_the_readers_clock_and_its_age(dashboard, browser):
    stretch = {"start": "2025-03-01T14:00:00.000Z", "end": "2025-03-01T16:00:00.000Z"}
    dashboard.show(itemsets_event(SHOP, min_support=0.0025, **stretch), age=600)
    with browser.new_page(timezone_id="Asia/Tokyo", locale="en-GB") as page:
        page.goto(dashboard.url)
        dates = r"1 Mar 2025, 23:00 GMT\+9\s.\s2 Mar 2025, 0?1:00 GMT\+9"
        expect(page.locator(".view .stretch")).to_have_text(re.compile(dates))
        expect(page.locator(".age")).to_have_text("Report 1, 10 min ago")
        expect(page.locator(".view dd").last).to_have_text("0.25%")


def test_a_targets_rate_and_causes_come_first_and_chance_is_set_apart(dashboard, page):
    event = rules_event("os=ios", "status=500", target="status=500", leading=1, view="errors")
    event["rules"][0] |= {"confidence": 0.0044, "lift": 4.0, "risk_ratio": None}
    event["rules"] += [event["rules"][0] | {"antecedent": ["region=eu"], "p_value": 1.0}]
    dashboard.show(itemsets_event(SHOP), itemsets_event(SHOP, view="errors"), event)
    page.goto(dashboard.url)
    first = page.locator("#panels section").first
    expect(first.locator("h2")).to_contain_text("0.11%have status=500")
    expect(first.locator(".cause td")).to_have_text(
        ["os=ios", "0.44%", "∞", "30.0%", "30", "0.0010"]
    )
    page.fill("#search", "region=eu")
    expect(first.locator("tbody tr")).to_have_text(["Could be chance", re.compile("^region=eu")])


def test_against_a_baseline_a_cause_has_its_rate_there_and_the_chronic_is_named(dashboard, page):
    event = rules_event("os=ios", "slow", target="slow", leading=2, chronic=[["route=/old"]])
    rule = event["rules"][0] | {"value": 1234.5}
    event["rules"] = [rule | {"baseline": 0.02}, rule | {"antecedent": ["v2"], "baseline": None}]
    dashboard.show(itemsets_event(SHOP), event)
    page.goto(dashboard.url)
    expect(page.locator("[data-label='In the baseline']")).to_have_text(["2.0%", "new"])
    expect(page.locator("[data-label='Value']")).to_have_text(["1,234.50"] * 2)
    expect(page.locator(".causes .notes")).to_have_text("Chronic, as in the baseline: route=/old")


def test_a_change_says_what_it_measures_and_whether_it_is_over(dashboard, page):
    volume = change_event(change="fell", measure="volume", baseline=1200, support=30, incident="a")
    rate = change_event(
        "eu", "slow", change="rose", measure="rate", target="slow", incident="b", seq=2
    )
    end = envelope(
        "ended", incident="a", outcome="returned", start=0, end=9, members=[[]], excess=-9
    )
    dashboard.show(itemsets_event(SHOP), volume, rate, end)
    page.goto(dashboard.url)
    expect(page.locator("#changes tbody td")).to_have_text(
        [
            *("▲ roserate ofslowineu", "0.40% → 5.2%", "report 2"),
            *("▼ felltransactions in a slide", "1,200 → 30", "report 1back to normal"),
        ]
    )


def test_names_are_shown_as_text(dashboard, page):
    name = '<b id="made">Fish</b> &amp; "chips"'
    dashboard.show(
        itemsets_event({f"{name}+peas": 5}, group=name),
        rules_event(name, "peas", group=name),
        change_event(name, group=name),
    )
    page.goto(dashboard.url)
    for place in ("#itemsets", "#pairs", "#rules", "#changes", "#group"):
        expect(page.locator(place)).to_contain_text(name)
    assert page.locator("#made").count() == 0


def test_losing_kafka_or_the_server_is_said_and_the_last_report_stays(dashboard, page):
    dashboard.show(itemsets_event(SHOP, group="York"), itemsets_event(SHOP, group="Leeds"))
    page.goto(dashboard.url)
    expect(page.locator("#status")).to_have_text("Connected")
    dashboard.status = dashboard.status._replace(connected=False)
    expect(page.locator("#alert")).to_contain_text("lost Kafka")
    dashboard.stop_serving()
    expect(page.locator("#alert")).to_contain_text("does not answer")
    expect(page.locator("#status")).to_have_text("Disconnected")
    expect(page.locator("#itemsets")).to_contain_text("30.0%")
    page.select_option("#group", "Leeds")
    expect(page.locator("#notice")).to_contain_text("No answer for this choice")
    expect(page.locator("#itemsets")).to_be_hidden()


@pytest.mark.parametrize("screen", [PHONE, {"width": 1280, "height": 800}])
def test_long_names_fit_the_screen_and_no_label_of_the_graph_hides_another(dashboard, page, screen):
    names = [f"{n} WHITE HANGING HEART T-LIGHT HOLDER, LARGE, SET OF SIX" for n in range(30)]
    pairs = {f"{name}+{names[n // 4]}": 60 - n for n, name in enumerate(names) if n}
    dashboard.show(
        itemsets_event(pairs, 10_000, group=names[0]), change_event(*names[:2], group=names[0])
    )
    page.set_viewport_size(screen)
    page.goto(dashboard.url)
    expect(page.locator("#pairs rect").first).to_be_visible()
    assert page.locator("html").evaluate("root => root.scrollWidth") <= screen["width"]
    boxes = [label.bounding_box() for label in page.locator("#pairs rect").all()]
    assert len(boxes) > 5
    for a, b in combinations(boxes, 2):
        assert any(
            a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at]
            for at, size in (("x", "width"), ("y", "height"))
        )


def test_dark_mode_follows_the_system(dashboard, browser, page):
    page.goto(dashboard.url)
    if browser.browser_type.name == "firefox":
        pytest.skip("Playwright cannot set the colour scheme of a stock Firefox")
    shades = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colour = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
        shades.append(int(colour.removeprefix("rgb(").split(",")[0]))
    assert shades[0] > 200 > 50 > shades[1]

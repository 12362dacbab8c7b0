"""From a spike on the timeline to its cause, in a browser, on a real pipeline."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest
from browsers import PHONE, assert_accessible, expect, saved_lines, watched_page
from live_pipeline import BRISK, PATIENCE, LivePipeline
from published import eventually, get, new_pipeline, running
from request_logs import START, failing, requests

MINUTES = 40
SPIKE = 30, 34
CAUSE = ["os=ios", "version=2"]
TARGET = "status>=500"
READING = {"fields": "route,os,version,region,status", "time_field": "time"}
STILL = {"idle_after": "1h"}  # The stream's time is that of its events alone.
TOKEN = "open-sesame"
UNLOCK = f"if (location.host) sessionStorage.token = '{TOKEN}'"
VIEWS = f"""
window = "10m"
slide = "1m"
view.errors.target = "{TARGET}"
view.mobile = {{ where = "os!=web", min-count = 40, min-lift = 2 }}
"""
UTC = {"timezone_id": "UTC", "locale": "en-GB"}


def request_log():
    log = requests(12_000, seconds=60 * MINUTES)
    broken = within(log, *SPIKE) & (log.os == "ios") & (log.version == 2)
    return failing(log, 0.005 + 0.7 * broken)


def within(log, first_minute, end_minute):
    return ((log.time - START) // 60).between(first_minute, end_minute - 1)


LOG = request_log()
IN_SPIKE = LOG[within(LOG, *SPIKE)]
ZOOM = "zoom=2026-03-01T12:00:00Z..2026-03-01T12:40:00Z"
SPIKE_QUERY = "from=2026-03-01T12:30:00Z&to=2026-03-01T12:34:00Z&against=16m"


def asked(page):
    return parse_qs(urlsplit(page.evaluate("location.href")).query)


def place_of(page, minute):
    """On the timeline."""
    expect(page.locator("#plot")).to_be_visible()
    expect(page.locator("#timeline")).to_have_attribute("aria-busy", "false")
    page.locator("#plot").scroll_into_view_if_needed()
    box = page.locator("#plot").bounding_box()
    return box["x"] + box["width"] * minute / MINUTES, box["y"] + box["height"] / 2


def drag_over_the_spike(page):
    page.mouse.move(*place_of(page, SPIKE[0] + 0.1))
    page.mouse.down()
    page.mouse.move(*place_of(page, SPIKE[1] - 0.1), steps=3)
    page.mouse.up()


def expect_total(page, rows):
    expect(page.locator("#summary h2")).to_contain_text(re.compile(f"^{len(rows):,} transactions"))


class Service:
    """Ingest, the window miner and the dashboard. Playwright has this thread's event loop."""

    def __init__(self, pipeline, pool):
        self.pipeline, self._pool, self._miner = pipeline, pool, None
        self.minutes = MINUTES

    def send(self, rows):
        sending = rows.to_dict("records"), lambda at: at % 2
        self._pool.submit(self.pipeline.send, *sending, good=False).result()

    def send_a_minute(self):
        rows = LOG[within(LOG, 0, 1)]
        self.send(rows.assign(time=rows.time + 60 * self.minutes))
        self.minutes += 1

    def is_indexed(self):
        history = get(f"{self.url}/api/status")[1]["history"]
        return history and history["rows"] == len(LOG) * self.minutes // MINUTES

    def start_miner(self):
        self._miner = self._miner or self.pipeline.start("window")

    def stop_miner(self):
        self._miner.stop()
        self._miner = None


@pytest.fixture(scope="module")
def service(kafka, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    config = folder / "views.toml"
    config.write_text(VIEWS)
    with ThreadPoolExecutor() as pool:
        making = pool.submit(LivePipeline, kafka, folder, 2, **READING, **BRISK | STILL)
        with making.result() as pipeline:
            pipeline.given["config"], name = config, pipeline.topics.name
            pool.submit(new_pipeline, kafka, name, ["errors"], partitions=3).result()
            service = Service(pipeline, pool)
            service.send(LOG)
            service.send_a_minute()
            pipeline.start("ingest")
            flags = ["--broker", kafka, "--name", name, "--state-dir", folder / "index"]
            with running("dashboard", *flags, "--port", 0, "--token", TOKEN) as served:
                service.start_miner()
                service.url = served.stdout.readline().strip()
                eventually(service.is_indexed, PATIENCE)
                yield service


@pytest.fixture
def page(browser, service):
    with watched_page(browser, service.url, **UTC) as page:
        page.add_init_script(UNLOCK)
        yield page


@pytest.fixture
def live_page(service, page):
    service.start_miner()
    page.goto(f"{service.url}/?{ZOOM}")
    expect(page.locator("#changes")).to_contain_text("back to normal", timeout=PATIENCE * 1000)
    return page


def test_a_spike_leads_to_its_cause_and_to_its_messages_in_three_actions(service, live_page):
    page = live_page
    expect(page.locator("#marks .rate text").first).to_contain_text(TARGET)
    drag_over_the_spike(page)
    expect_total(page, IN_SPIKE)
    expect(page.locator(".cause .item")).to_have_text(CAUSE)
    page.locator(".cause").get_by_text("Details").click()
    first = page.locator("#examples li").first
    expect(first).to_contain_text(re.compile(rf"{service.pipeline.source}, partition \d, offset"))

    partition, offset = map(int, re.findall(r"(?:partition|offset) (\d+)", first.inner_text()))
    sent = LOG.iloc[2 * offset + partition]
    assert (sent.os, sent.version, sent.status >= 500) == ("ios", 2, True)


def test_focus_and_typing_survive_a_report(service, live_page):
    card = live_page.locator(".view .stretch").first
    for used in (live_page.get_by_label("Where"), live_page.locator("#changes .item").first):
        element, before = used.element_handle(), card.text_content()
        element.focus()
        live_page.keyboard.type("os=")
        service.send_a_minute()
        expect(card).not_to_have_text(before)
        assert element.evaluate("used => used === document.activeElement")
    expect(live_page.get_by_label("Where")).to_have_value("os=")


def test_a_stopped_miner_is_stalled_and_the_history_still_answers(service, live_page):
    service.stop_miner()
    service.send_a_minute()
    expect(live_page.locator("#status")).to_have_text("Stalled")
    expect(live_page.locator(".view.stalled h2 a")).to_have_text(["errors", "mobile"])
    expect(live_page.locator("#alert")).to_contain_text("no reports come from errors, mobile.")
    live_page.locator("#marks .rate").first.click()
    expect(live_page.locator(".cause .item")).to_have_text(CAUSE)


def test_a_shared_question_waits_for_the_token_which_stays_out_of_the_address(browser, service):
    with watched_page(browser, service.url) as page:
        page.goto(address := f"{service.url}/?view=errors&{SPIKE_QUERY}")
        for token, place, text in (("guess", "#refusal", "refused"), (TOKEN, "#summary", "1,200")):
            expect(page.locator("#notice")).to_contain_text("needs the token")
            page.get_by_label("token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator(place)).to_contain_text(text)
        expect(page).to_have_url(address)


def test_each_step_is_recomputed_and_back_undoes_it(service, page):
    page.goto(f"{service.url}/?ask=all&{ZOOM}")
    drag_over_the_spike(page)
    expect(page.locator("#differences tbody tr").first).to_contain_text("status=")
    expect(page.locator("#summary")).to_contain_text(re.compile("12:30.*against 4,800.*12:14"))
    page.get_by_label("Explain").fill(TARGET)
    page.keyboard.press("Enter")
    now, before = ((rows.status >= 500).mean() for rows in (IN_SPIKE, LOG[within(LOG, 14, 30)]))
    expect(page.locator(".causes h2")).to_contain_text(
        f"{now:.1%}have {TARGET}, against {before:.2%}"
    )
    assert asked(page).items() >= parse_qs(f"{SPIKE_QUERY}&target={TARGET}").items()

    ios = IN_SPIKE.os == "ios"
    for action, rows in (("Filter by it", IN_SPIKE[ios]), ("Exclude it", IN_SPIKE[~ios])):
        page.locator(".cause").get_by_text("os=ios").click()
        expect(page.locator("#trend")).to_contain_text(f"{(LOG.os == 'ios').sum():,} of 12,000")
        page.get_by_role("link", name=action).click()
        expect_total(page, rows)
        page.go_back()
        expect(page.locator("#suggestions .item").first).to_be_visible()
        page.go_back()
        expect_total(page, IN_SPIKE)

    best = next(csv.DictReader(saved_lines(page, ".causes")))
    failed = IN_SPIKE.query("os == 'ios' and version == 2 and status >= 500")
    assert (best["antecedent"], best["count"]) == ('["os=ios","version=2"]', str(len(failed)))


def test_a_question_takes_over_the_conditions_and_thresholds_of_its_view(service, live_page):
    live_page.locator(".view h2 a", has_text="mobile").click()
    expect(live_page.locator("#conditions")).to_contain_text("Where os!=web")
    drag_over_the_spike(live_page)
    expect_total(live_page, mobile := IN_SPIKE[IN_SPIKE.os != "web"])
    expect(live_page.locator("#summary h2")).to_contain_text(f"of {40 / len(mobile):.2%}")


def test_keys_pick_a_stretch(service, page):
    page.goto(f"{service.url}/?zoom=2026-03-01T12:30:00Z..2026-03-01T12:34:00Z")
    expect(page.locator("#plot")).to_be_visible()
    for key in ("Home", "Shift+End", "Enter"):
        page.locator("#plot").press(key)
    expect_total(page, IN_SPIKE)


def test_a_finger_picks_a_stretch_on_a_phone(browser, service):
    if browser.browser_type.name != "chromium":
        pytest.skip("only Chromium can be told of a finger's path")
    with watched_page(browser, service.url, viewport=PHONE, has_touch=True, **UTC) as page:
        page.add_init_script(UNLOCK)
        page.goto(f"{service.url}/?target={TARGET}&{ZOOM}")
        screen = page.context.new_cdp_session(page)
        for step, minutes in (("Start", [30.5]), ("Move", [32]), ("Move", [33.5]), ("End", [])):
            points = [dict(zip("xy", place_of(page, each), strict=True)) for each in minutes]
            screen.send("Input.dispatchTouchEvent", {"type": f"touch{step}", "touchPoints": points})
        expect_total(page, IN_SPIKE)
        assert page.locator("html").evaluate("root => root.scrollWidth") == PHONE["width"]


def test_a_refusal_or_an_empty_baseline_is_never_shown_as_no_finding(service, page):
    page.goto(service.url)
    page.get_by_label("Where").fill("colour=red")
    page.keyboard.press("Enter")
    expect(page.locator("#summary")).to_contain_text("colour")
    expect(page.locator("#panels section")).to_have_count(0)
    page.goto(f"{service.url}/?where=os=ios&against=os=amiga")
    expect(page.locator("#differences .empty")).to_have_text("No transaction is in the baseline.")


def test_axe_finds_no_fault_in_an_answer_or_its_details(service, page):
    page.goto(f"{service.url}/?{SPIKE_QUERY}&target={TARGET}&where=region!=eu")
    expect(page.locator("#differences table")).to_be_visible()
    assert_accessible(page)
    page.emulate_media(color_scheme="dark")
    page.locator(".cause").get_by_text("Details").click()
    expect(page.locator("#details .empty")).to_have_count(0)
    assert_accessible(page)

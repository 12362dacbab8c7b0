// Asks the server for news every second, one request at a time, and follows the user's choices.
import { FILTER, addressWith, chosen, go, isAsking, queryOf } from "./address.js";
import { forgetAnswer, renderAnswer, warmUp } from "./answer.js";
import { filterBar, notice, story, viewCard, whyNoReport, whyNotAsked } from "./cards.js";
import { renderDetails } from "./details.js";
import { byId, fill, html } from "./dom.js";
import { shortened } from "./format.js";
import { NO_ANSWER, canAsk, fetchHistory, held, notePage } from "./history.js";
import { reportPanels } from "./panels.js";
import { renderQuestion } from "./question.js";
import { isTimelineShown, renderTimeline } from "./timeline.js";

const POLL_MS = 1000;
const ANSWER_MS = 15000;
const TYPING_MS = 300;
const PRESS_MS = 2000;

/** The last answer, the question that it answers, and when it came. */
let shown = null;
let failure = null;
let isDrawn = false;
let pressedAt = -Infinity;
let listedGroups = "";
let typing = null;
let wake = () => {};

const question = () => queryOf(["view", "group", "n", ...FILTER]);

async function follow() {
  for (;;) {
    const stillAsked = await ask(question());
    render();
    if (stillAsked) await new Promise((resolve) => { wake = resolve; setTimeout(resolve, POLL_MS); });
  }
}

/** False if the user has chosen something else meanwhile. */
async function ask(asked) {
  const version = shown?.asked === asked ? `&version=${shown.page.version}` : "";
  const answer = await fetch(`api/page?${asked}${version}`, { signal: AbortSignal.timeout(ANSWER_MS) })
    .then((response) => (response.status === 204 ? shown.page : response.json()))
    .catch(() => ({ error: NO_ANSWER }));
  if (asked !== question()) return false;
  failure = answer.error ?? null;
  if (!failure && answer !== shown?.page) {
    keepDefaults(answer);
    notePage(answer);
    [shown, isDrawn] = [{ page: answer, asked: question(), at: Date.now() }, false];
  }
  return true;
}

/** The defaults depend on what has reported, so they go into the address once they are settled. */
function keepDefaults({ view, group, cards }) {
  // A view's first rules, which tell of its target, come after its first report.
  const isSettled = (card) => card.groups || card.targets.length || card.report?.seq > 1;
  if (group === null && !(cards.length && cards.every(isSettled))) return;
  const address = addressWith({ view, group });
  if (chosen().get("view") !== view || chosen().get("group") !== group) history.replaceState(history.state, "", address);
}

function renderStatus(page) {
  const lost = failure === NO_ANSWER ? failure : page?.connected === false && "The dashboard has lost Kafka.";
  const hasReports = page?.cards.some((card) => card.miner);
  const state = lost ? "Disconnected" : page?.stalled ? "Stalled" : held?.source === "file" ? "File" : hasReports ? "Connected" : "Waiting";
  document.body.dataset.state = state.toLowerCase();
  fill("status", state, page?.stalled === null && !lost && html("small", {}, " · this account cannot tell if the miners run"));
  fill("alert", lost ? `${lost} What you see may be out of date. Trying again.`
    : page?.stalled && `Transactions are waiting, but no reports come from ${page.stalled_views.join(", ")}. Check ebbmine run.`);
}

function renderGroups(page) {
  const groups = [...new Set([...page.groups, page.group, chosen().get("group")])].filter(Boolean);
  const picker = byId("group");
  const options = page.group === null ? ["", ...groups] : groups;
  picker.hidden = !groups.length || isAsking();
  if (JSON.stringify(options) !== listedGroups) {
    fill("group", options.map((value) => html("option", { value, "data-key": value }, shortened(value, 80) || "No group")));
    listedGroups = JSON.stringify(options);
  }
  if (picker.value !== (chosen().get("group") ?? "")) picker.value = chosen().get("group") ?? "";
}

function renderView(page, width) {
  const isAnswered = shown?.asked === question();
  const isUnanswerable = !isAnswered && failure !== null;
  forgetAnswer();
  if (canAsk() && isTimelineShown()) warmUp();
  byId("answer").setAttribute("aria-busy", !isAnswered);
  byId("answer").hidden = isUnanswerable;
  fill("summary");
  fill("notice", isUnanswerable
    ? notice("No answer for this choice", `${failure} `, failure !== NO_ANSWER && html("a", { href: "?" }, "Start again"))
    : page && isAsking() ? whyNotAsked() : page && !page.itemsets && whyNoReport(page));
  if (!isAnswered) return;
  const csv = (table, target) => `api/csv?${queryOf(FILTER, { view: page.view, group: page.group, table, target })}`;
  fill("views", !isAsking() && page.cards.map((card) => viewCard(card, page, page.now + (Date.now() - shown.at) / 1000)));
  if (!isDrawn) fill("panels", !isAsking() && page.itemsets && reportPanels({ ...page, csv }, width));
}

function render() {
  const page = shown?.page;
  renderStatus(page);
  if (performance.now() - pressedAt < PRESS_MS) return; // A row that moved now would miss its click.
  fill("filters", filterBar());
  const width = byId("ruler").clientWidth;
  if (page) {
    fill("name", page.name !== "ebbmine" && page.name);
    fill("story", story(page));
    renderGroups(page);
    renderQuestion();
  }
  if (canAsk()) renderTimeline(page.incidents ?? []);
  if (canAsk() && isAsking()) renderAnswer(width, isDrawn);
  else renderView(page, width);
  renderDetails();
  isDrawn = true;
}

/** A link cannot carry the token, nor show a refusal. */
async function save({ href, download }) {
  const response = await fetchHistory(href).catch(() => null);
  if (!response?.ok) return alert((await response?.json())?.error ?? NO_ANSWER);
  const file = URL.createObjectURL(await response.blob());
  html("a", { href: file, download }).click();
  setTimeout(() => URL.revokeObjectURL(file), ANSWER_MS); // The download may start after the click.
}

function show() {
  clearTimeout(typing);
  if (byId("search").value !== (chosen().get("search") ?? "")) byId("search").value = chosen().get("search") ?? "";
  [isDrawn, pressedAt] = [false, -Infinity];
  render();
  wake();
}

byId("search").addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(() => go(addressWith({ search: target.value, n: null }), "search"), TYPING_MS);
});
byId("group").addEventListener("change", ({ target }) => go(addressWith({ group: target.value, n: null })));
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?'], a[href^='api/']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.download) return save(link);
  // A drag that selects a name ends in a click on it.
  if (!event.detail || getSelection().isCollapsed || !link.contains(getSelection().anchorNode)) go(link.getAttribute("href"));
});
addEventListener("pointerdown", () => { pressedAt = performance.now(); });
for (const type of ["click", "pointercancel"]) addEventListener(type, () => { pressedAt = -Infinity; });
addEventListener("popstate", show);
addEventListener("answered", render);
addEventListener("resize", () => { isDrawn = false; render(); });
show();
follow();

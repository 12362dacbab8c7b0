// Asks the server for news every second, one request at a time, and follows the user's choices.
import { FILTER, addressWith, chosen, queryOf } from "./address.js";
import { filterBar, notice, viewCard, whyNoReport } from "./cards.js";
import { byId, fill, html } from "./dom.js";
import { shortened } from "./format.js";
import { panels } from "./panels.js";

const POLL_MS = 1000;
const ANSWER_MS = 15000;
const TYPING_MS = 300;
const PRESS_MS = 2000;
const NO_ANSWER = "The dashboard does not answer.";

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
    [shown, isDrawn] = [{ page: answer, asked: question(), at: Date.now() }, false];
  }
  return true;
}

/** The defaults depend on what has reported, so they go into the address once they are settled. */
function keepDefaults({ view, group, cards }) {
  if (group === null && !(cards.length && cards.every((card) => card.miner))) return;
  const address = addressWith({ view, group });
  if (chosen().get("view") !== view || chosen().get("group") !== group) history.replaceState(history.state, "", address);
}

function renderStatus(page) {
  const lost = failure === NO_ANSWER ? failure : page?.connected === false && "The dashboard has lost Kafka.";
  const hasReports = page?.cards.some((card) => card.miner);
  const state = lost ? "Disconnected" : page?.stalled ? "Stalled" : hasReports ? "Connected" : "Waiting";
  document.body.dataset.state = state.toLowerCase();
  fill("status", state, page?.stalled === null && !lost && html("small", {}, " · this account cannot tell if the miners run"));
  fill("alert", lost ? `${lost} What you see may be out of date. Trying again.`
    : page?.stalled && `Transactions are waiting, but no reports come from ${page.stalled_views.join(", ")}. Check ebbmine run.`);
}

function renderGroups(page) {
  const groups = [...new Set([...page.groups, page.group, chosen().get("group")])].filter(Boolean);
  const picker = byId("group");
  const options = page.group === null ? ["", ...groups] : groups;
  picker.hidden = !groups.length;
  if (JSON.stringify(options) !== listedGroups) {
    fill("group", options.map((value) => html("option", { value, "data-key": value }, shortened(value, 80) || "No group")));
    listedGroups = JSON.stringify(options);
  }
  if (picker.value !== (chosen().get("group") ?? "")) picker.value = chosen().get("group") ?? "";
}

function render() {
  const page = shown?.page;
  renderStatus(page);
  if (performance.now() - pressedAt < PRESS_MS) return; // A row that moved now would miss its click.
  const isAnswered = shown?.asked === question();
  const isUnanswerable = !isAnswered && failure !== null;
  byId("answer").setAttribute("aria-busy", !isAnswered);
  byId("answer").hidden = isUnanswerable;
  fill("notice", isUnanswerable
    ? notice("No answer for this choice", `${failure} `, failure !== NO_ANSWER && html("a", { href: "?" }, "Start again"))
    : page && !page.itemsets && whyNoReport(page));
  fill("filters", filterBar());
  if (!page) return;
  renderGroups(page);
  if (!isAnswered) return;
  fill("name", page.name !== "ebbmine" && page.name);
  fill("story", page.story);
  fill("views", page.cards.map((card) => viewCard(card, page, page.now + (Date.now() - shown.at) / 1000)));
  if (!isDrawn) fill("panels", page.itemsets && panels(page, byId("ruler").clientWidth));
  isDrawn = true;
}

function show() {
  clearTimeout(typing);
  if (byId("search").value !== (chosen().get("search") ?? "")) byId("search").value = chosen().get("search") ?? "";
  [isDrawn, pressedAt] = [false, -Infinity];
  render();
  wake();
}

/** Typing on is the same step. */
function go(address, step = null) {
  if (step && history.state === step) history.replaceState(step, "", address);
  else if (address !== location.search) history.pushState(step, "", address);
  show();
}

byId("search").addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(() => go(addressWith({ search: target.value, n: null }), "search"), TYPING_MS);
});
byId("group").addEventListener("change", ({ target }) => go(addressWith({ group: target.value, n: null })));
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  // A drag that selects a name ends in a click on it.
  if (!event.detail || getSelection().isCollapsed || !link.contains(getSelection().anchorNode)) go(link.getAttribute("href"));
});
addEventListener("pointerdown", () => { pressedAt = performance.now(); });
for (const type of ["click", "pointercancel"]) addEventListener(type, () => { pressedAt = -Infinity; });
addEventListener("popstate", show);
addEventListener("resize", () => { isDrawn = false; render(); });
show();
follow();

// Asks the server for news every second, and keeps the group and the search in the address.
import { byId, empty, html, share } from "./dom.js";
import { graph } from "./graph.js";
import { MINERS, changesTable, itemsetsTable, minerCard, rulesTable } from "./tables.js";

const POLL_MS = 1000;
const ANSWER_MS = 8000;
const choice = new URLSearchParams(location.search);
let page = null;
let rulesMiner = null;
let listedGroups = "";
let turn = 0;

/** Each call takes over from the one before, whose answer is then ignored. */
async function poll(changed) {
  const mine = ++turn;
  const query = new URLSearchParams(choice);
  if (page && !changed) query.set("version", page.version);
  const answer = await fetch(`api/page?${query}`, { signal: AbortSignal.timeout(ANSWER_MS) })
    .then((response) => (response.status === 204 ? page : response.json()))
    .catch(() => null);
  if (mine !== turn) return;
  setTimeout(() => mine === turn && poll(!answer), POLL_MS);
  showStatus(answer);
  if (answer && answer !== page) {
    page = answer;
    render();
  }
}

const hasReports = (answer) => Object.values(answer.reports).some(Boolean);

function showStatus(answer) {
  const lost = !answer ? "The dashboard does not answer." : !answer.connected && "The dashboard has lost Kafka.";
  const state = lost ? "Disconnected" : hasReports(answer) ? "Connected" : "Waiting";
  if (byId("status").textContent !== state) byId("status").textContent = state;
  document.body.dataset.state = state.toLowerCase();
  byId("alert").hidden = !lost;
  const alert = lost ? `${lost} What you see may be out of date. Trying again.` : "";
  if (byId("alert").textContent !== alert) byId("alert").textContent = alert;
}

function waiting() {
  const [title, advice] = !page.has_topics
    ? [`No pipeline called ${page.name} has run here`, "Start it with ebbmine run, or check the dashboard's --name."]
    : page.group !== null
      ? [`No report of ${page.group} yet`, "Pick another group, or wait for its transactions."]
      : ["No reports yet", "The first comes within seconds of the first transaction that the pipeline reads."];
  return [html("h2", {}, title), html("p", {}, advice)];
}

function renderGroups() {
  const groups = [...new Set([...page.groups, page.group])].filter((group) => group !== null);
  const picker = byId("group");
  picker.hidden = !groups.length;
  if (JSON.stringify(groups) !== listedGroups) {
    picker.replaceChildren(...groups.map((group) => html("option", { value: group }, group)));
    listedGroups = JSON.stringify(groups);
  }
  if (picker.value !== page.group) picker.value = page.group;
}

function render() {
  byId("name").textContent = page.name === "ebbmine" ? "" : page.name;
  renderGroups();
  byId("waiting").hidden = hasReports(page);
  document.querySelector("main").hidden = !hasReports(page);
  if (!hasReports(page)) return byId("waiting").replaceChildren(...waiting());

  const search = choice.get("search")?.trim();
  const fill = (id, list, build, none) =>
    byId(id).replaceChildren(list?.length ? build(list) : empty(search && list ? `Nothing here holds “${search}”.` : none));
  for (const miner of Object.keys(MINERS)) byId(miner).replaceChildren(...minerCard(miner, page.reports[miner]));
  const { complete, min_support } = page.reports.window ?? page.reports.fading;
  const none = `No combination of items reaches the threshold of ${share(min_support)}.`;
  fill("itemsets", page.itemsets, itemsetsTable, complete ? none : "The list was cut short, and has no combination of items.");
  const { clientWidth, clientHeight } = byId("graph");
  fill("graph", page.pairs, (pairs) => graph(pairs, clientWidth, clientHeight), "No pair is clearly above chance.");
  const preferFading = page.rules.fading && (!page.rules.window || (page.rules.window.target && !page.rules.fading.target));
  const miner = rulesMiner ?? (preferFading ? "fading" : "window");
  for (const button of byId("rules-miner").children) button.setAttribute("aria-pressed", button.value === miner);
  const { rules, target } = page.rules[miner] ?? {};
  fill("rules", rules, (list) => rulesTable(list, target),
    rules ? "No rule passes the thresholds." : "No rules have come. They need ebbmine run --rules.");
  fill("changes", page.changes, changesTable, "No changes so far. None are sent while the window first fills.");
}

function choose(name, value) {
  if (value) choice.set(name, value);
  else choice.delete(name);
  history.replaceState(null, "", `?${choice}`);
  poll(true);
}

byId("search").value = choice.get("search") ?? "";
byId("search").addEventListener("input", (event) => choose("search", event.target.value));
byId("group").addEventListener("change", (event) => choose("group", event.target.value));
byId("rules-miner").addEventListener("click", (event) => {
  rulesMiner = event.target.value ?? rulesMiner;
  render();
});
document.querySelector("main").addEventListener("click", (event) => {
  const item = event.target.closest("[data-item]")?.dataset.item;
  if (item === undefined) return;
  byId("search").value = item === choice.get("search") ? "" : item;
  choose("search", byId("search").value);
});
addEventListener("resize", () => page && render());
poll(true);

// What the dashboard's history holds, and the requests that are put to it.
import { QUESTION, addressWith, chosen, exactly, isAsking, toggling } from "./address.js";

export const NO_ANSWER = "The dashboard does not answer.";
const LEAST_REST_MS = 2000;
const REST_FOR_WORK = 10;

/** As in /api/status, or null. */
export let held = null;
let ofTheView = new URLSearchParams();
/** The conditions that pick the page's group, or null if it cannot be put so. */
export let ofTheGroup = [];

export function notePage(page) {
  held = page.history ?? null;
  ofTheView = new URLSearchParams(page.question);
  ofTheGroup = page.group === null ? [] : conditionsFor(page.group, ofTheView.get("group-by") ?? held?.group_by ?? "");
  for (const target of page.cards.find((card) => card.view === page.view)?.targets ?? []) ofTheView.append("target", target);
  for (const condition of ofTheGroup ?? []) ofTheView.append("where", condition);
}

/** The name of a group of several fields has their values, with commas between them. */
function conditionsFor(group, key) {
  const fields = key.split(",").map((field) => field.trim());
  const values = fields.length > 1 ? group.split(", ") : [group];
  const isAskable = (field) => held?.fields.some((each) => each.toLowerCase() === field.toLowerCase());
  return values.length === fields.length && fields.every(isAskable) ? fields.map((field, at) => field + exactly(values[at]) + values[at]) : null;
}

export const needsToken = () => Boolean(held?.needs_token) && !sessionStorage.token;

export const canAsk = () => held !== null && !needsToken();

export const hasTimes = () => typeof held?.start === "string";

/** The values of one of the question's settings. Until one is asked, what is known of the view's. */
export const given = (name) => (isAsking() ? chosen() : ofTheView).getAll(name);

export const allGiven = (names) => Object.fromEntries(names.map((name) => [name, given(name)]));

/** The address of the next question. */
export const asking = (changes) => addressWith({ ...allGiven(QUESTION), about: null, failing: null, n: null, ...changes });

/** Where a click on an item leads. */
export const opening = (item) => (canAsk() ? addressWith({ about: item, failing: null }) : toggling(item));

export async function fetchHistory(url, signal) {
  const headers = held?.needs_token && sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  const response = await fetch(url, { headers, signal });
  if (response.status === 401) {
    sessionStorage.removeItem("token");
    dispatchEvent(new Event("refused"));
  }
  return response;
}

/** One place on the page that shows an answer. A new question cancels the one that is under way. */
export class Slot {
  #url = null;
  #version = null;
  #running = null;
  #restsUntil = 0;
  #answer = null;

  /**
   * The last answer, with its `url`, or null. It is asked for again when `version` has changed, and
   * the longer it took, the more seldom.
   */
  answerTo(url, version = null) {
    const isDue = (version !== this.#version || this.#answer?.error === NO_ANSWER) && performance.now() > this.#restsUntil;
    if (url !== this.#url || (isDue && !this.#running)) this.#ask(url, version);
    return this.#answer;
  }

  get isBusy() {
    return this.#answer?.url !== this.#url;
  }

  clear() {
    this.#running?.abort();
    [this.#url, this.#running, this.#answer] = [null, null, null];
  }

  async #ask(url, version) {
    this.#running?.abort();
    const [running, started] = [new AbortController(), performance.now()];
    [this.#url, this.#version, this.#running] = [url, version, running];
    const answer = await fetchHistory(url, running.signal).then((response) => response.json()).catch(() => ({ error: NO_ANSWER }));
    if (running.signal.aborted) return;
    [this.#answer, this.#running] = [{ ...answer, url }, null];
    this.#restsUntil = performance.now() + Math.max(LEAST_REST_MS, REST_FOR_WORK * (performance.now() - started));
    dispatchEvent(new Event("answered"));
  }
}

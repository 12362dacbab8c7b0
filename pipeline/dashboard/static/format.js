// Figures, times and names as a person reads them.

const [TO_THE_MINUTE, TO_THE_SECOND] = [undefined, "2-digit"].map((second) => new Intl.DateTimeFormat([], {
  year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second, timeZoneName: "short",
}));
const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];

export const whole = (value) => Math.round(value).toLocaleString("en");

export const amount = (value) => value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

export const plural = (count, noun) => `${whole(count)} ${noun}${Math.round(count) === 1 ? "" : "s"}`;

/** Never rounded to none or to all. */
export function share(value) {
  if (value >= 0.9995 && value < 1) return ">99.9%";
  return `${value >= 0.01 || !value ? (value * 100).toFixed(1) : (value * 100).toPrecision(2)}%`;
}

export const threshold = (value) => `${Number((value * 100).toPrecision(3))}%`;

/** In events, null stands for infinity. */
export const times = (value) =>
  (value === null ? "∞" : `${value < 100 ? value.toFixed(value < 2 ? 2 : 1) : whole(value)}×`);

export const pValue = (value) => (value < 0.001 ? "<0.001" : value.toPrecision(2));

const formatFor = (...dates) => (dates.some((date) => date.getSeconds()) ? TO_THE_SECOND : TO_THE_MINUTE);

/** An ISO time on the reader's clock, with its date and zone. */
export const moment = (iso) => formatFor(new Date(iso)).format(new Date(iso));

/** Each end has its own zone if the clocks change between them. */
export function range(...ends) {
  const [start, end] = ends.map((each) => new Date(each));
  const format = formatFor(start, end);
  return start.getTimezoneOffset() === end.getTimezoneOffset() ? format.formatRange(start, end) : `${format.format(start)} – ${format.format(end)}`;
}

export function length(ms) {
  const [unit, seconds] = [...UNITS, ["s", 1]].find(([, seconds]) => ms % (1000 * seconds) === 0) ?? ["ms", 0.001];
  return `${whole(ms / 1000 / seconds)} ${unit}`;
}

export function age(seconds) {
  const [unit, length] = UNITS.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.max(Math.floor(seconds / length), 0)} ${unit} ago`;
}

/** What a report covers. Its `start` and `end` are positions, ISO times or null. */
export function stretch({ start, end, time }) {
  if (typeof end === "string") return start ? range(start, end) : `Up to ${moment(end)}`;
  if (end === null) return "";
  const positions = start === null ? `Up to transaction ${whole(end)}` : `Transactions ${whole(start + 1)} to ${whole(end)}`;
  return time ? `${positions}, until ${moment(time)}` : positions;
}

/** Products of one range differ at either end of their names, so the middle goes. */
export function shortened(name, most) {
  const letters = [...name];
  return letters.length > most + 1 ? [...letters.slice(0, most / 2), "…", ...letters.slice(-most / 2)].join("") : name;
}

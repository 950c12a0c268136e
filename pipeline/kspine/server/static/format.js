// Figures as people read them. One that is undefined is a dash.

const orDash = (format) => (value) => (value == null ? "–" : format(value));
const number = (options) => orDash(new Intl.NumberFormat("en", options).format);

export const whole = number({ maximumFractionDigits: 0 });
export const percent = number({ style: "percent" });
export const rough = number({ maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
export const clock = (time) => timeOfDay.format(time * 1000);
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

const twoDigits = number({ maximumSignificantDigits: 2 });
export const seconds = orDash((span) =>
  span < 0.995 ? `${twoDigits(span * 1000)} ms` : `${rough(span)} s`,
);

/** A feature's value, short but with its whole part intact. */
export const figure = orDash((value) => {
  const size = Math.abs(value);
  if (size >= 1e15 || (size && size < 1e-4)) return value.toExponential(2);
  return String(size >= 1000 ? Math.round(value * 10) / 10 : Number(value.toPrecision(4)));
});

/** Sorts class numbers by their names, with "no answer" last. */
export const byName = (nameOf) => (a, b) =>
  (a < 0) - (b < 0) || nameOf(a).localeCompare(nameOf(b), "en", { numeric: true });

/** An id or a label as text. api.js keeps a number that JavaScript would round as raw JSON. */
export const spelt = (value) => value?.rawJSON ?? String(value);

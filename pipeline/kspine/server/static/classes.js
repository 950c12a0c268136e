// The classes that a question can be answered with, and their number keys.

import { spelt } from "./format.js";

const KEYS = [..."1234567890"];

export class Classes {
  #known = [];
  #added = new Map(); // by name: typed here, but perhaps not yet heard of by the model
  #keys = new Map(); // by name. A class keeps its key, so a key never changes meaning under a hand.
  list = [];

  update(known = this.#known) {
    this.#known = known.map((entry) => ({ ...entry, name: spelt(entry.label) }));
    const held = this.#known.filter((entry) => entry.labels > 0);
    for (const { name } of held) this.#added.delete(name);
    this.list = [...held, ...this.#added.values()];
    const names = this.list.map(({ name }) => name);
    const digits = names.filter((name) => KEYS.includes(name));
    // Where classes are digits, each has its own key, and no other number may take one.
    const others = names.filter((name) => !(digits.length && /^-?[\d.]+$/.test(name)));
    for (const name of digits) this.#give(name, [name, ...KEYS]);
    for (const name of others) this.#give(name, KEYS);
    for (const entry of this.list) entry.key = this.#keys.get(entry.name);
    const order = digits.length ? KEYS.toSorted() : KEYS;
    const rank = ({ key }) => (key ? order.indexOf(key) : KEYS.length);
    this.list.sort((a, b) => rank(a) - rank(b));
  }

  /** The class that typed text names. A new one is a number if it looks like one among numbers. */
  labelFor(text) {
    const old = [...this.list, ...this.#known].find(({ name }) => name === text);
    if (old) return old.label;
    const numbers = this.list.every(({ label }) => typeof label !== "string");
    return numbers && spelt(Number(text)) === text && /^-?[\d.]+$/.test(text) ? Number(text) : text;
  }

  /** The class that a number key means. With no class yet, or among digits, it is the digit. */
  nameFor(key) {
    const digits = !this.list.length || this.list.some(({ name }) => KEYS.includes(name));
    return this.list.find((entry) => entry.key === key)?.name ?? (digits ? key : undefined);
  }

  numberOf(label) {
    return this.#known.find(({ name }) => name === spelt(label))?.number ?? -1;
  }

  add(label) {
    const name = spelt(label);
    this.#added.set(name, { label, name, number: this.numberOf(label), labels: 0 });
    this.update();
  }

  drop(label) {
    this.#added.delete(spelt(label));
    this.update();
  }

  #give(name, choices) {
    if (this.#keys.has(name)) return;
    const owner = (key) => [...this.#keys].find((entry) => entry[1] === key)?.[0];
    const key = choices.find((one) => !this.list.some((entry) => entry.name === owner(one)));
    if (!key) return;
    this.#keys.delete(owner(key)); // a class that has lost its last label
    this.#keys.set(name, key);
  }
}

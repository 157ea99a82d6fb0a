// Names that tell functions apart: one for the reader, and one for the address.

/** @typedef {import("./profile.js").Func} Func */

const TOKENS = /[\w:]+|[^\w\s]/g;

/** @template T, Key @param {Iterable<T>} items @param {(item: T) => Key} keyOf */
export function groupBy(items, keyOf) {
  /** @type {Map<Key, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/**
 * Marks each with the first word of its full name in which the group differs, and so on until none are alike.
 * @param {{tokens: string[], marks: string[]}[]} namesakes
 */
function markDifferences(namesakes) {
  const pending = [{ group: namesakes, from: 0 }];
  for (const { group, from } of pending) {
    const { tokens: first } = group[0];
    let at = from;
    while (at < first.length && group.every(({ tokens }) => tokens[at] === first[at])) at++;
    const parts = groupBy(group, ({ tokens }) => tokens[at] ?? "");
    if (parts.size === 1) continue;
    for (const [token, part] of parts) {
      // A bracket or a star says little without the word before it.
      for (const { tokens, marks } of part) marks.push(/^\w/.test(token) ? token : (tokens[at - 1] ?? "") + token);
      if (part.length > 1) pending.push({ group: part, from: at + 1 });
    }
  }
}

/** Instances of a template, and overloads, can shorten to the same name: "sort" becomes "sort‹long›".
 * @param {Func[]} functions */
export function tellApart(functions) {
  for (const group of groupBy(functions, ({ name }) => name).values()) {
    if (!group.some(({ fullName }) => fullName) || group.length === 1) continue;
    const namesakes = group.map((func) => {
      const tokens = [...((func.fullName ?? func.name).match(TOKENS) ?? [])];
      return { func, tokens, marks: /** @type {string[]} */ ([]) };
    });
    markDifferences(namesakes);
    for (const { func, marks } of namesakes) if (marks.length > 0) func.name += `‹${marks.join(" … ")}›`;
  }
}

/** Names and not numbers, so that a view outlasts a new profile in the same file. None has a ";".
 * @param {Func[]} functions */
export function addressNames(functions) {
  /** @type {Map<string, number>} */
  const indices = new Map();
  const names = functions.map(({ name, file, line }, index) => {
    const plain = name.replaceAll(";", ":");
    const placed = `${plain}@${file.slice(file.lastIndexOf("/") + 1).replaceAll(";", ":")}:${line}`;
    const key = [plain, placed].find((each) => !indices.has(each)) ?? `${placed}@${index}`;
    indices.set(key, index);
    return key;
  });
  return { names, indices };
}

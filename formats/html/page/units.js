// Numbers as people read them, the same in every locale, and rounded as formats/values.c rounds them.

/** @typedef {"count" | "nanoseconds" | "bytes" | "billionths"} Unit */

const SCALES = {
  nanoseconds: { step: 1000, names: ["ns", "µs", "ms", "s"] },
  bytes: { step: 1024, names: ["B", "KiB", "MiB", "GiB", "TiB", "PiB"] },
};
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SMALL = new Intl.NumberFormat("en-US", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

/** @param {number} value not negative @param {Unit} unit @returns {string} */
export function formatValue(value, unit) {
  if (unit === "billionths") return formatValue(value / 1e9, "count");
  if (value < 99.95 && !Number.isInteger(value)) {
    return SMALL.format(value) + (unit === "count" ? "" : ` ${SCALES[unit].names[0]}`);
  }
  if (unit === "count" || value === 0) return WHOLE.format(value);
  const { step, names } = SCALES[unit];
  let scale = 0;
  for (; value >= 999.5 && scale < names.length - 1; scale++) value /= step;
  const decimals = scale === 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  const shift = 10 ** decimals;
  const figure = decimals ? (Math.round(value * shift) / shift).toFixed(decimals) : WHOLE.format(value);
  return `${figure} ${names[scale]}`;
}

/** @param {number} part not negative @param {number} whole */
export function formatShare(part, whole) {
  const share = whole > 0 ? part / whole : 0;
  return share >= 1000 ? `${WHOLE.format(Math.floor(share))}×` : `${(Math.round(share * 1000) / 10).toFixed(1)}%`;
}

/** @param {number} change */
function sign(change) {
  return change > 0 ? "+" : change < 0 ? "−" : "";
}

/** @param {number} change @param {Unit} unit */
export function formatChange(change, unit) {
  return sign(change) + formatValue(Math.abs(change), unit);
}

/** @param {number} before @param {number} after */
export function formatGrowth(before, after) {
  if (before === after) return "0.0%";
  if (before === 0) return "new";
  if (after === 0) return "gone";
  return sign(after - before) + formatShare(Math.abs(after - before), before);
}

// Numbers for reading. Stale memory can hold anything, so a huge or tiny one gets an exponent.
function short(value, digits = 4) {
  if (!Number.isFinite(+value)) return value;
  const rounded = +(+value).toPrecision(digits), size = Math.abs(rounded);
  if (Number.isInteger(+value) && size < 1e6) return String(+value);
  return size >= 10 ** Math.max(digits, 6) || size < 1e-4 ? rounded.toExponential() : String(rounded);
}

const brief = (value) => (Math.abs(value) >= 1e-4 && Math.abs(value) < 1 ? String(+(+value).toFixed(4)) : short(value));

// With as many digits as it takes to tell it from the other.
function apartFrom(value, other) {
  if (other === undefined || brief(value) !== brief(other)) return brief(value);
  return short(value, [5, 6, 7, 8].find((digits) => short(value, digits) !== short(other, digits)) ?? 9);
}

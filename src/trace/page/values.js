// Decodes the bytes of elements as numbers.

/** The bytes, exponent bits and fraction bits of each floating-point type. */
const FLOAT_FORMATS = { e4m3: [1, 4, 3], e5m2: [1, 5, 2], f16: [2, 5, 10], bf16: [2, 8, 7], f32: [4, 8, 23], f64: [8, 11, 52] };
const FLOAT_TYPES_BY_SIZE = { 1: ["e4m3", "e5m2"], 2: ["bf16", "f16"], 4: ["f32"], 8: ["f64"] };

/** A function that returns the bytes of the element at an offset, or null if any is undefined. */
function createReader(base64, undefinedRanges, size) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const isDefined = (offset) => offset + size <= bytes.length && !undefinedRanges.some(({ start, end }) => start < offset + size && offset < end);
  return (offset) => (isDefined(offset) ? bytes.slice(offset, offset + size) : null);
}

const readBits = (bytes) => bytes.reduceRight((bits, byte) => (bits << 8n) | BigInt(byte), 0n);

function decodeFloat(bits, type) {
  const [, exponentBits, fractionBits] = FLOAT_FORMATS[type];
  const extract = (start, count) => Number(BigInt.asUintN(count, bits >> BigInt(start)));
  const [fraction, exponent] = [extract(0, fractionBits) / 2 ** fractionBits, extract(fractionBits, exponentBits)];
  const [sign, bias] = [extract(fractionBits + exponentBits, 1) ? -1 : 1, 2 ** (exponentBits - 1) - 1];
  if (exponent === 2 * bias + 1) {
    // e4m3 has no infinity, and one NaN for each sign.
    if (type !== "e4m3") return fraction ? NaN : sign * Infinity;
    if (fraction === 7 / 8) return NaN;
  }
  return sign * (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - bias);
}

/** Enough digits to tell `value` from every other value of its type. */
function formatFloat(value, type) {
  if (Object.is(value, -0)) return "-0";
  if (type === "f64" || (Number.isInteger(value) && Math.abs(value) < 1e9)) return `${value}`;
  const candidates = [5, 6, 7, 8, 9].map((digits) => Number(value.toPrecision(digits)));
  return `${candidates.find((rounded) => type !== "f32" || Math.fround(rounded) === value) ?? value}`;
}

/** `type` is hex, int, uint or a key of FLOAT_FORMATS. An element may pack several narrower floats. */
function formatValue(bytes, type) {
  if (!bytes) return "?";
  const [bits, size] = [readBits(bytes), FLOAT_FORMATS[type]?.[0]];
  if (type === "int") return `${BigInt.asIntN(8 * bytes.length, bits)}`;
  if (type === "uint") return `${bits}`;
  if (!size || size > bytes.length) return bits.toString(16).padStart(2 * bytes.length, "0");
  const formatPart = (_, index) => formatFloat(decodeFloat(bits >> BigInt(8 * size * index), type), type);
  return Array.from({ length: bytes.length / size }, formatPart).join("|");
}

/**
 * The float types that `message`'s elements may have, the likeliest first, and the evidence.
 * A message states only their size, so 16 bits may be f16 or bf16.
 */
function inferFloatTypes({ shape, surface }) {
  const types = FLOAT_TYPES_BY_SIZE[shape.elem_bytes];
  const findType = (text) => (/bf16|bfloat|^bf$/i.test(text) ? "bf16" : /fp?16|float16|\bhalf\b|^hf$/i.test(text) ? "f16" : null);
  const sources = { "the buffer's name": surface.buffer, "the launch's dpas": surface.launch.dpas_type, "the kernel's name": surface.kernel };
  const [evidence, text] = Object.entries(sources).find(([, text]) => findType(text ?? "")) ?? [];
  return shape.elem_bytes === 2 && evidence ? { types: [findType(text)], evidence } : { types };
}


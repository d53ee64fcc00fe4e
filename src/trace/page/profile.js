// A kernel's profile: its advice, a roofline plot, and its source annotated with counts.

const SVG_NAMESPACE = getElement("profile-plot").firstChild.namespaceURI;
/** Counters that have a column in the source, if some line has a count. */
const SOURCE_COLUMNS = {
  instructions: "instructions",
  dpas_operations: "DPAS ops",
  global_bytes_read: "bytes read",
  global_bytes_written: "bytes written",
  excess_cache_lines: "excess lines",
  misaligned_accesses: "misaligned",
  partial_line_stores: "partial lines",
  unused_prefetch_lines: "unused prefetch",
  spill_bytes: "spill bytes",
  bank_conflicts: "bank conflicts",
  atomics: "atomics",
  barriers: "barriers",
};

const formatCompact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

/** `value` with an SI prefix and `unit`. */
function formatQuantity(value, unit) {
  const exponent = value > 0 ? Math.max(-4, Math.min(5, Math.floor(Math.log10(value) / 3))) : 0;
  return `${Number((value / 1000 ** exponent).toPrecision(3))} ${"pnµm kMGTP"[exponent + 4].trim()}${unit}`;
}

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS(SVG_NAMESPACE, tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children.flat());
  return element;
}

/** The roofs of the product on logarithmic axes, and the most that the kernel's intensity allows. */
function createRoofline({ roofline, distinct_bytes: byteCount }) {
  if (!roofline) return createNote("plain", "No product with this chip has published peak rates.");
  const bandwidth = roofline.peak_bytes_per_second;
  // Narrower types count in proportion to their time, as they do in the lower bound.
  const roofs = [["16-bit DPAS", roofline.peak_dpas_operations_per_second, roofline.dpas_seconds], ["f32", roofline.peak_float_operations_per_second, roofline.float_seconds]]
    .map(([name, peak, seconds]) => ({ name, peak, operations: peak * seconds }));
  const points = roofs.filter(({ operations }) => operations > 0 && byteCount > 0)
    .map(({ name, operations }) => ({ name, intensity: operations / byteCount, rate: operations / roofline.lower_bound_seconds }));
  const getDecades = (values) => [Math.floor(Math.log10(Math.min(...values)) - 0.2), Math.ceil(Math.log10(Math.max(...values)) + 0.2)];
  const xDecades = getDecades([1, ...points.map(({ intensity }) => intensity), ...(bandwidth ? roofs.map(({ peak }) => peak / bandwidth) : [])]);
  const yDecades = getDecades([...points.map(({ rate }) => rate), ...roofs.map(({ peak }) => peak), ...(bandwidth ? [bandwidth * 10 ** xDecades[0]] : [])]);
  const [width, height, left, right, top, bottom] = [520, 290, 78, 500, 12, 250];
  const createScale = ([low, high], start, end) => (value) => start + ((Math.log10(value) - low) / (high - low)) * (end - start);
  const [toX, toY] = [createScale(xDecades, left, right), createScale(yDecades, bottom, top)];
  const listTicks = ([low, high]) => Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index));
  const createText = (x, y, anchor, text) => createSvgElement("text", { x, y, "text-anchor": anchor }, text);
  const createLine = (className, ...corners) => createSvgElement("polyline", { class: className, points: corners.join(" ") });

  const grid = [
    ...listTicks(xDecades).flatMap((tick) => [createLine("grid", [toX(tick), top], [toX(tick), bottom]), createText(toX(tick), bottom + 14, "middle", formatCompact(tick))]),
    ...listTicks(yDecades).flatMap((tick) => [createLine("grid", [left, toY(tick)], [right, toY(tick)]), createText(left - 6, toY(tick) + 4, "end", formatQuantity(tick, "op/s"))]),
    createText((left + right) / 2, height - 6, "middle", "operations per distinct byte"),
  ];
  const lines = roofs.flatMap(({ name, peak }) => {
    const slope = bandwidth ? [[left, toY(bandwidth * 10 ** xDecades[0])], [toX(peak / bandwidth), toY(peak)]] : [[left, toY(peak)]];
    return [createLine("roof", ...slope, [right, toY(peak)]), createText(right - 4, toY(peak) - 5, "end", `${name}: ${formatQuantity(peak, "op/s")}`)];
  });
  const markers = points.flatMap(({ name, intensity, rate }) => {
    const [cx, cy] = [toX(intensity), toY(rate)];
    const title = createSvgElement("title", {}, `${name}: ${Number(intensity.toPrecision(3))} operations per byte, at most ${formatQuantity(rate, "op/s")}`);
    return [createSvgElement("circle", { cx, cy, r: 5 }, title), createText(cx, cy + 18, "middle", name)];
  });
  const memory = bandwidth ? `memory at ${formatQuantity(bandwidth, "B/s")}` : "memory bandwidth unknown";
  const caption = `${roofline.product_name}, ${memory}: at least ${formatQuantity(roofline.lower_bound_seconds, "s")}. `
    + "A point is the best rate that the kernel could reach. It is a bound, not a prediction.";
  const plot = createSvgElement("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Roofline plot" }, grid, lines, markers);
  return createElement("figure", { id: "roofline" }, plot, createElement("figcaption", {}, caption));
}

const getLocationKey = ({ file, line, offset }) => JSON.stringify([file, line, offset]);

/** The profile's lines in source order, among the other lines of each file whose text is embedded. */
function listSourceRows({ lines, unexecuted_lines: unexecutedLines }) {
  const profiled = [...lines, ...unexecutedLines.map((each) => ({ ...each, isUnexecuted: true }))];
  return [...Map.groupBy(profiled, ({ file }) => file)].map(([file, rows]) => {
    const byLine = new Map(rows.map((row) => [row.line, row]));
    const source = Object.hasOwn(data.sources, file) ? data.sources[file].split(/\r?\n/) : null;
    const whole = source?.map((text, index) => ({ file, line: index + 1, offset: null, ...byLine.get(index + 1), text }));
    return [file, whole ?? rows.sort((a, b) => (a.line ?? a.offset) - (b.line ?? b.offset))];
  });
}

/** The annotated source, and its rows by location. */
function createSourceTable(kernel) {
  const columns = Object.keys(SOURCE_COLUMNS).filter((name) => kernel.totals[name] > 0);
  const maxima = columns.map((name) => kernel.lines.reduce((maximum, line) => Math.max(maximum, line[name]), 1));
  const rowsByLocation = new Map();
  const createRow = (row) => {
    const counts = columns.map((name, index) => {
      const cell = createElement("td", { title: row[name] ? `${name}: ${formatNumber(row[name])}` : "" }, row[name] ? formatCompact(row[name]) : "");
      cell.style.setProperty("--share", `${(45 * (row[name] ?? 0)) / maxima[index]}%`);
      return cell;
    });
    const laneUse = createElement("td", {}, row.lane_slots ? `${Math.floor((100 * row.active_lanes) / row.lane_slots)}%` : row.isUnexecuted ? "not run" : "");
    const label = createElement("th", {}, `${row.line ?? (row.offset === null ? "" : `+0x${row.offset.toString(16)}`)}`);
    const text = createElement("td", { className: "code" }, row.text ?? "");
    const element = createElement("tr", { className: row.isUnexecuted ? "unexecuted" : "" }, counts, laneUse, label, text);
    rowsByLocation.set(getLocationKey(row), element);
    return element;
  };
  const headers = [...columns.map((name) => SOURCE_COLUMNS[name]), "lane use", "line", ""].map((text) => createElement("th", {}, text));
  const bodies = listSourceRows(kernel).map(([file, rows]) => {
    const heading = createElement("th", { className: "file", colSpan: headers.length }, file ?? "Instructions with no source line");
    return createElement("tbody", {}, createElement("tr", {}, heading), rows.map(createRow));
  });
  return [createElement("table", {}, createElement("thead", {}, createElement("tr", {}, headers)), bodies), rowsByLocation];
}

function renderProfile(kernel) {
  const [table, rowsByLocation] = createSourceTable(kernel);
  const advice = kernel.advice.map((each) => {
    const row = each.line === null && each.offset === null ? undefined : rowsByLocation.get(getLocationKey(each));
    const onclick = () => (markCurrent("source", row), row?.scrollIntoView({ block: "center" }));
    return createListEntry("warning", onclick, each.message, each.file && `${each.file}:${each.line}`, each.help);
  });
  renderList("advice", "Advice", advice.length, advice);
  const { threads_per_core: threads, max_threads_per_core: maxThreads, limit } = kernel.occupancy;
  const occupancy = `${threads} of ${maxThreads} threads per core${limit ? `, limited by ${limit.replace("_", " ")}` : ""}`;
  const summary = createElement("span", {}, `${formatCount(kernel.launches, "launch", "launches")} on ${kernel.arch}; ${occupancy}`);
  getElement("profile-title").replaceChildren(kernel.kernel, " ", summary);
  getElement("profile-plot").replaceChildren(createRoofline(kernel));
  getElement("source").replaceChildren(table);
}


// The trace's lists and panels, and the selection, which the URL's fragment stores.

const OPS = ["load", "store", "prefetch"];
const FILTER_HINT = "To see others, trace with --trace-kernel, --trace-group or --trace-site.";

const layers = Object.fromEntries(OPS.map((op) => [op, createElement("input", { type: "checkbox", checked: op !== "prefetch" })]));
const isVisible = (message) => layers[message.shape.op].checked || message.status === "differs";

/** The selected message and launch, the plot of its surface, and the thumbnails that have been drawn. */
let selected, currentLaunch, plot;
let thumbnails = [];
/** What a reload restores: the index of a `message`, `finding`, `difference`, `launch` or `profile`, and an `element`'s offset. */
let selection = {};

function saveSelection() {
  const fragment = new URLSearchParams({ ...selection, show: getElement("labels").value });
  // Browsers limit how often the history may change.
  clearTimeout(saveSelection.timer);
  const replace = () => history.replaceState(null, "", `#${fragment}`);
  if (performance.now() - (saveSelection.time ?? -Infinity) > 100) (saveSelection.time = performance.now()), replace();
  else saveSelection.timer = setTimeout(replace, 100);
}

function setSelection(fields) {
  selection = fields;
  const showsProfile = "profile" in fields;
  [getElement("trace-view").hidden, getElement("profile-view").hidden] = [showsProfile, !showsProfile];
  markCurrent("profiles", data.profiles[fields.profile]?.entry);
  markCurrent("findings", data.findings[fields.finding]?.entry);
  markCurrent("differences", data.differences[fields.difference]?.entry);
  saveSelection();
}

function restoreSelection() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const getIndex = (name) => Number.parseInt(fragment.get(name), 10);
  const labels = getElement("labels");
  if ([...labels.options].some(({ value }) => value === fragment.get("show"))) labels.value = fragment.get("show");
  if (data.profiles[getIndex("profile")]) selectProfile(getIndex("profile"));
  else if (data.findings[getIndex("finding")]) selectFinding(getIndex("finding"));
  else if (data.differences[getIndex("difference")]) selectDifference(getIndex("difference"));
  else if (messages[getIndex("message")]) selectMessage(messages[getIndex("message")]);
  else if (launches.has(getIndex("launch"))) selectLaunch(launches.get(getIndex("launch")));
  else if (data.differences.length) selectDifference(0);
  else if (data.findings.length) selectFinding(0);
  else if (data.profiles.length) selectProfile(0);
  else if (messages.length) selectMessage(findRepresentative(messages[0].surface.launch.messages));
  else if (launches.size) selectLaunch(launches.values().next().value);
  if (selected && getIndex("element") >= 0) renderMaps(getIndex("element"));
}

/** Shows `message` after `notes`, which replace its own violations of `explainedRule`. */
function showMessage(message, notes = [], explainedRule) {
  const { surface, shape } = (selected = message);
  layers[shape.op].checked = true;
  showLaunch(surface.launch);
  getElement("surface").hidden = getElement("maps").hidden = false;
  if (plot?.surface !== surface) {
    markCurrent("surfaces", surface.entry);
    getElement("surface-title").replaceChildren(formatSurfaceName(surface), " ", createElement("span", {}, formatSurfaceSize(surface)));
    const omission = `The tiles of ${formatCount(surface.undrawnCount, "message")} are omitted, so hatched areas may have been accessed.`;
    Object.assign(getElement("omitted"), { textContent: omission, hidden: !surface.undrawnCount });
    plot = new Plot(getElement("plot"), surface, isVisible);
  }
  plot.selected = message;
  plot.draw();
  getElement("number").value = message.record;
  showFields(...notes, ...createMessageNotes(message, explainedRule), createFieldList(message));
  renderMaps(message.difference?.register_byte ?? 0);
}

function showFields(...children) {
  getElement("fields").replaceChildren(...children);
  getElement("fields").scrollTop = 0;
}

/** Shows a note that has no message to draw. */
function showNoteAlone(note) {
  selected = undefined;
  showFields(note);
  getElement("number").value = "";
  for (const id of ["grids", "element", "value-type"]) getElement(id).replaceChildren();
  if (plot) (plot.selected = null), plot.draw();
}

const createTitledNote = (kind, title, text) => createNote(kind, createElement("b", {}, title), createElement("pre", {}, text));

function selectMessage(message) {
  if (!message) return;
  setSelection({ message: message.index });
  showMessage(message);
}

function selectRecord(number) {
  if (Number.isNaN(number)) return;
  const matches = messages.filter(({ record }) => record === number);
  if (matches.length) return selectMessage(matches.find(({ trace }) => trace === 0) ?? matches[0]);
  const recordCount = Math.max(...data.traces.map(({ records }) => records));
  const [before, after] = [messages.findLast(({ record }) => record < number), messages.find(({ record }) => record > number)];
  const nearest = [before, after].filter(Boolean).map(({ record }) => record).join(" and ") || "none";
  const reason = Number.isInteger(number) && number >= 1 && number <= recordCount
    ? `It is not a 2D message, or was omitted to keep this page small. The nearest embedded records: ${nearest}. ${FILTER_HINT}`
    : `The records are numbered from 1 to ${formatNumber(recordCount)}.`;
  setSelection({});
  showNoteAlone(createTitledNote("warning", `Record ${number} is not embedded`, reason));
  getElement("number").value = number;
}

function selectLaunch(launch) {
  if (launch.messages.length) return selectMessage(findRepresentative(launch.messages));
  setSelection({ launch: launch.index });
  showLaunch(launch);
  const reason = launch.message_count ? `Its messages were omitted to keep this page small. ${FILTER_HINT}` : "It has no 2D message.";
  showNoteAlone(createTitledNote("plain", `Launch ${launch.index}: ${launch.kernel}`, reason));
}

function selectProfile(index) {
  setSelection({ profile: index });
  renderProfile(data.profiles[index]);
}

function selectDifference(index) {
  const { message, record, where, subject, text, launch } = data.differences[index];
  setSelection({ difference: index });
  if (message !== null) return showMessage(messages[message]);
  showLaunch(launches.get(launch));
  showNoteAlone(createTitledNote("differs", `Record ${record}: ${where}`, `${subject}\n${text}`));
}

const formatFindingTitle = ({ trace, severity, rule }) => `${isComparison ? `${TRACE_NAMES[trace]}: ` : ""}${severity}[${rule}]`;

function selectFinding(index) {
  const finding = data.findings[index];
  const { kernel, rule, severity, count, place, group, thread, help } = finding;
  const location = place && `${place.file ? `${place.file}:${place.line}, ` : ""}group (${group?.join(", ")}), thread ${thread}`;
  const lines = [finding.message, `${formatCount(count, "time")} in ${kernel}`, location, ...help.map((line) => `help: ${line}`)];
  const note = createTitledNote(severity, formatFindingTitle(finding), lines.filter(Boolean).join("\n"));
  const message = findReportedMessage(finding);
  setSelection({ finding: index });
  if (message) return showMessage(message, [note], finding.trace === message.trace || !message.detail?.other ? rule : undefined);
  showLaunch(launches.get(finding.launch));
  showNoteAlone(note);
}

function createMessageNotes({ difference, detail, status }, explainedRule) {
  const violations = (detail?.violations ?? []).filter(({ rule }) => rule !== explainedRule);
  const notes = violations.map(({ severity, rule, text }) => createNote(severity, createElement("b", {}, `${severity}[${rule}] `), text));
  if (difference) return [createNote("differs", createElement("pre", {}, difference.text.trimEnd())), ...notes];
  const summary = { differs: "This message differs.", illegal: detail ? null : "This message is illegal." }[status];
  return summary ? [createNote(status, `${summary} The page explains only the first of those.`), ...notes] : notes;
}

function createFieldList({ trace, shape, site, surface, x, y, group, thread, step, detail }) {
  const { place, send, arch } = site;
  const form = [shape.op, `d${8 * shape.elem_bytes}`, shape.transpose && "transposed", shape.vnni && "VNNI"];
  const { immediate_x: immediateX, immediate_y: immediateY } = shape.encoding ?? {};
  const fields = {
    trace: isComparison && TRACE_NAMES[trace],
    message: form.filter(Boolean).join(" "),
    block: `${shape.block_width} wide × ${shape.block_height} high × ${shape.array_len}`,
    at: `x=${x} y=${y}${immediateX || immediateY ? `, of which ${immediateX} and ${immediateY} are immediate` : ""}`,
    surface: formatSurfaceSize(surface),
    base: surface.buffer ? `${surface.base}, ${formatSurfaceName(surface)}` : surface.base,
    "in B": detail?.other?.message,
    launch: `${surface.launch.index}: ${surface.kernel} on ${arch}`,
    sender: `group (${group.join(", ")}), thread ${thread}, message ${step}`,
    location: place && `${place.code ?? ""}+0x${place.offset.toString(16)}${place.file ? ` (${place.file}:${place.line})` : ""}`,
    instruction: place?.instruction,
    descriptor: send && `desc 0x${formatDword(send[0])}, exdesc 0x${formatDword(send[1])}`,
    payload: detail && [0, 4].map((start) => detail.payload.slice(start, start + 4).map(formatDword).join(" ")).join("\n"),
  };
  const present = Object.entries(fields).filter(([, value]) => value);
  return createElement("dl", {}, present.flatMap(([name, value]) => [createElement("dt", {}, name), createElement("dd", {}, value)]));
}

/** Draws the selected message's maps, with the element at register byte `initialOffset` selected. */
function renderMaps(initialOffset) {
  const { shape, site, detail } = selected;
  const style = getElement("labels").value;
  const { types, evidence } = style === "float" ? inferFloatTypes(selected) : { types: style === "places" ? [] : [style] };
  getElement("value-type").textContent = evidence ? `read as ${types[0]}, from ${evidence}`
    : types.length > 1 ? `read as ${types[0]}, but the trace does not rule out ${types[1]}` : "";
  if (!site.layout) {
    getElement("element").textContent = shape.op === "prefetch" ? "A prefetch has no registers." : `${site.arch} has no message of this shape, so it moves nothing.`;
    return getElement("grids").replaceChildren();
  }
  const readers = (detail?.images ?? []).map((image) => createReader(data.images[image.index], image.undefined, shape.elem_bytes));
  const suffix = !readers.length ? " (values are not embedded)" : detail.part === "memory" ? " in memory" : "";
  const onSelect = (description, offset) => {
    getElement("element").textContent = description + suffix;
    selection.element = offset;
    saveSelection();
  };
  getElement("grids").replaceChildren(...createMaps(selected, readers, types, initialOffset, onSelect));
}

const thumbnailObserver = new IntersectionObserver((changes) => {
  for (const { target } of changes.filter((change) => change.isIntersecting)) {
    const [loadCount, storeCount] = target.surface.counts;
    thumbnails.push(new Plot(target, target.surface, (message) => loadCount + storeCount === 0 || message.shape.op !== "prefetch", true));
    thumbnailObserver.unobserve(target);
  }
});

/** Lists the surfaces of `launch`, if it is defined and is not the current one. */
function showLaunch(launch) {
  if (!launch || launch === currentLaunch) return;
  [currentLaunch, plot, thumbnails] = [launch, undefined, []];
  getElement("surface").hidden = getElement("maps").hidden = true;
  markCurrent("launches", launch.entry);
  thumbnailObserver.disconnect();
  const embedded = launch.surfaces.filter((surface) => surface.messages.length);
  for (const surface of embedded) {
    const [loads, stores, prefetches, illegal, differing] = surface.counts;
    const counts = [[loads, "load"], [stores, "store"], [prefetches, "prefetch", "prefetches"], [illegal, "illegal", "illegal"], [differing, "differs", "differ"]];
    const summary = counts.filter(([number]) => number).map((each) => formatCount(...each)).join(", ");
    const omission = surface.undrawnCount && `tiles of ${formatCount(surface.undrawnCount, "message")} omitted`;
    const kind = differing ? "differs" : illegal ? "illegal" : stores ? "store" : "load";
    const onclick = () => selectMessage(findRepresentative(surface.messages));
    surface.entry = createListEntry(kind, onclick, formatSurfaceName(surface), formatSurfaceSize(surface), summary, omission);
    surface.entry.prepend(createElement("canvas", { surface }));
    thumbnailObserver.observe(surface.entry.firstChild);
  }
  const omission = `Further surfaces, with ${formatCount(launch.unlisted_count, "message")}, are omitted.`;
  const notes = launch.unlisted_count ? [createNote("warning", omission)] : [];
  renderList("surfaces", `Launch ${launch.index}'s surfaces`, launch.surfaces.length, embedded.map((surface) => surface.entry), ...notes);
}

function renderLists() {
  // In the one-column layout, the explanation may be below the fold.
  const revealAfter = (select, index) => () => (select(index), getElement("fields").firstChild.scrollIntoView({ block: "nearest" }));
  data.differences.forEach((each, index) => {
    each.entry = createListEntry("differs", revealAfter(selectDifference, index), each.summary, `record ${each.record}: ${each.where}`);
  });
  data.findings.forEach((each, index) => {
    const context = [each.place?.file && `${each.place.file}:${each.place.line}`, formatCount(each.count, "time")];
    each.entry = createListEntry(each.severity, revealAfter(selectFinding, index), formatFindingTitle(each), each.message, context.filter(Boolean).join(", "));
  });
  for (const launch of launches.values()) {
    const hasAny = (column) => launch.surfaces.some((surface) => surface.counts[column]);
    const embedded = launch.messages.length < launch.message_count ? `, ${formatNumber(launch.messages.length)} embedded` : "";
    const summary = `${launch.arch}, ${formatCount(launch.message_count, "message")}${embedded}`;
    launch.entry = createListEntry(hasAny(4) ? "differs" : hasAny(3) ? "illegal" : "plain", () => selectLaunch(launch), `${launch.index}: ${launch.kernel}`, summary);
  }
  data.profiles.forEach((each, index) => {
    each.entry = createListEntry("load", () => selectProfile(index), each.kernel, `${each.arch}, ${formatCount(each.totals.instructions, "instruction")}`);
  });
  renderList("profiles", "Profiles", data.profiles.length, data.profiles.map((each) => each.entry));
  renderList("differences", "Differences", totals.differences, data.differences.map((each) => each.entry));
  renderList("findings", "Findings", totals.findings, data.findings.map((each) => each.entry));
  renderList("launches", "Launches", totals.launches, [...launches.values()].map((each) => each.entry));
}

function renderSummary() {
  document.title = `${data.traces.map((trace) => trace.path).join(" and ")} - xesim`;
  getElement("traces").append(...data.traces.map(({ path, source, records }, index) => {
    const name = createElement("b", {}, isComparison ? `${TRACE_NAMES[index]}: ${path}` : path);
    return createElement("p", {}, name, createElement("small", {}, `${formatCount(records, "record")} from ${source}`));
  }));
  const others = [[totals.dpas, "dpas"], [totals.left_out, "left out"]].filter(([number]) => number);
  const counts = [formatCount(totals.messages, "2D message"), ...others.map(([number, noun]) => formatCount(number, noun, noun))];
  getElement("verdict").textContent = data.verdict?.text ?? counts.join(", ");
  getElement("verdict").className = !data.verdict ? "plain" : data.verdict.equal ? "good" : "differs";

  const notices = data.traces.filter(({ ending }) => ending !== "whole").map(({ path, ending }) => `${path} is ${ending}.`);
  const valueCount = messages.filter((message) => message.detail?.images.length).length;
  if (valueCount < totals.messages) {
    notices.push(`To stay small, this page embeds ${formatCount(messages.length, "message")} of ${formatNumber(totals.messages)},`);
    notices.push(`${formatNumber(valueCount)} with their values.`);
    notices.push(totals.undrawn ? `The tiles of ${formatCount(totals.undrawn, "message")} are not drawn.` : "Every tile is drawn.");
  }
  if (launches.size < totals.launches) notices.push(`It omits ${formatCount(totals.launches - launches.size, "launch", "launches")}.`);
  if (valueCount < totals.messages) notices.push(FILTER_HINT);
  if (!totals.messages) notices.push("There is no 2D block message to draw.");
  Object.assign(getElement("notice"), { textContent: notices.join(" "), hidden: !notices.length });
}

/** Selects the message after the selected one among `candidates`, or else their representative. */
function cycleThrough(candidates) {
  const index = candidates.indexOf(selected);
  selectMessage(index < 0 ? findRepresentative(candidates) : candidates[(index + 1) % candidates.length]);
}

function addPlotListeners() {
  const canvas = getElement("plot");
  const getPoint = (event) => [event.offsetX, event.offsetY];
  const CLICK_TOLERANCE = 4;
  let dragDistance = 0;
  getElement("fit").onclick = () => plot.fit();
  canvas.onwheel = (event) => (event.preventDefault(), plot.zoom(event.deltaY < 0 ? 1.25 : 0.8, getPoint(event)));
  canvas.onpointerdown = () => (dragDistance = 0);
  canvas.onpointermove = (event) => {
    if (event.buttons) {
      dragDistance += Math.hypot(event.movementX, event.movementY);
      return dragDistance > CLICK_TOLERANCE && plot.pan([event.movementX, event.movementY]);
    }
    const position = plot.toSurface(getPoint(event));
    const count = formatCount(plot.findMessages(position).length, "embedded message");
    getElement("pointer").textContent = `x=${Math.floor(position[0] / plot.elementBytes)} y=${position[1]}: ${count}`;
  };
  canvas.onclick = (event) => dragDistance <= CLICK_TOLERANCE && cycleThrough(plot.findMessages(plot.toSurface(getPoint(event))));
  canvas.onkeydown = (event) => {
    const [step, factor] = [ARROW_STEPS[event.key], { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key]];
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (step || event.key === "Enter" || event.key === " ") {
      if (!plot.selected) selectMessage(findRepresentative(plot.surface.messages));
      else if (step) selectMessage(plot.findNeighbour(step));
      else cycleThrough(plot.surface.messages.filter((each) => isVisible(each) && `${getTile(each).slice(0, 2)}` === `${getTile(selected).slice(0, 2)}`));
      plot.revealSelected();
    } else if (factor) plot.zoom(factor);
    else if (event.key === "0") plot.fit();
    else return;
    event.preventDefault();
  };
  new ResizeObserver(() => canvas.clientWidth && plot?.handleResize()).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").onchange = () => [plot, ...thumbnails].forEach((each) => each?.draw());
}

function addListeners() {
  const stepMessage = (delta) => {
    const number = getElement("number").valueAsNumber || 0;
    const nearest = delta < 0 ? messages.findLast(({ record }) => record < number) : messages.find(({ record }) => record > number);
    selectMessage(selected ? messages[selected.index + delta] : nearest);
  };
  for (const op of OPS) {
    getElement("layers").append(createElement("label", { className: op }, layers[op], op));
    layers[op].onchange = () => plot.draw();
  }
  getElement("previous").onclick = () => stepMessage(-1);
  getElement("next").onclick = () => stepMessage(1);
  getElement("labels").onchange = () => selected && renderMaps(selection.element ?? 0);
  getElement("number").onchange = ({ target }) => selectRecord(target.valueAsNumber);
  document.onkeydown = (event) => {
    const [delta] = ARROW_STEPS[event.key] ?? [];
    if (delta && !("profile" in selection) && !event.altKey && !event.defaultPrevented && !event.target.matches("input, select")) stepMessage(delta);
  };
  addEventListener("hashchange", restoreSelection);
  addPlotListeners();
}

if (data.traces.length) renderSummary();
else getElement("traces").append(`The profile of ${formatCount(data.profiles.length, "kernel")}`);
renderLists();
addListeners();
restoreSelection();

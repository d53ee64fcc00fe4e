// A message's elements, as they lie in memory and in registers.

const REGISTER_BYTES = 64;
const LANES = 16;

/** Each element-sized slot of the registers. Those that are not padding have a row and a column. */
function createSlots(message, readers) {
  const { shape, site: { layout } } = message;
  const size = shape.elem_bytes;
  const [width, height] = getExtent(message.surface);
  const slots = Array.from({ length: (layout.registers * REGISTER_BYTES) / size }, (_, index) => {
    const offset = index * size;
    const values = readers.map((read) => read(offset));
    const differs = values.length > 1 && values.every(Boolean) && `${values[0]}` !== `${values[1]}`;
    return { offset, lane: Math.floor(offset / layout.lane_bytes) % LANES, values, differs, cells: [] };
  });
  const rows = layout.rows.map((rowOffset, row) =>
    layout.columns.map((columnOffset, column) => {
      const [x, y] = [message.x + column, message.y + row];
      const isOutside = x < 0 || y < 0 || (x + 1) * size > width || y >= height;
      return Object.assign(slots[(rowOffset + columnOffset) / size], { row, column, x, y, isOutside });
    }),
  );
  return { slots, rows };
}

/** A slot's coordinates, and its values in each of `types`. */
function describeSlot({ offset, lane, row, column, x, y, isOutside, values }, shape, types) {
  const block = `block ${Math.floor(column / shape.block_width)}, row ${row}, column ${column % shape.block_width}`;
  const edge = !isOutside ? "" : shape.op === "load" ? ", zero-filled" : ", not stored";
  const formatValues = (type) => {
    const texts = values.map((bytes) => (bytes ? (type === "hex" ? "0x" : "") + formatValue(bytes, type) : "undefined"));
    return (texts.length > 1 ? `A ${texts[0]}, B ${texts[1]}` : texts[0]) + (type in FLOAT_FORMATS ? ` as ${type}` : "");
  };
  return [
    row === undefined ? "padding" : `${block} (x=${x} y=${y}${edge})`,
    `register ${Math.floor(offset / REGISTER_BYTES)}, byte ${offset % REGISTER_BYTES}, lane ${lane}`,
    ...(values.length ? [[...new Set([...types, "hex"])].map(formatValues).join("; ")] : []),
  ].join("  →  ");
}

/**
 * The two maps. Cells show values of `types[0]`, or lanes and rows if `types` is empty.
 * `onSelect` gets the description and the register offset of the selected element, at first `initialOffset`.
 */
function createMaps(message, readers, types, initialOffset, onSelect) {
  const { shape } = message;
  const { slots, rows } = createSlots(message, readers);
  const showsValues = types.length > 0 && readers.length > 0;
  let selected;
  const selectSlot = (slot) => {
    selected?.cells.forEach((cell) => cell.classList.remove("chosen"));
    (selected = slot).cells.forEach((cell) => cell.classList.add("chosen"));
    onSelect(describeSlot(slot, shape, types), slot.offset);
  };
  const createCell = (slot, label, startsBlock) => {
    const text = showsValues ? formatValue(slot.values[0], types[0]) : `${label ?? ""}`;
    // Not pointerenter, which also fires when the table scrolls or changes under a resting pointer.
    const cell = createElement("td", { onpointermove: () => slot === selected || selectSlot(slot) }, text);
    const kind = slot.differs ? "differs"
      : slot.isOutside ? `outside ${shape.op === "load" ? "zero" : "skipped"}`
      : slot.values[0] === null ? "undefined"
      : slot.row === undefined ? "padding" : "";
    cell.className = startsBlock ? `${kind} block-start` : kind;
    cell.style.setProperty("--lane", slot.lane);
    slot.cells.push(cell);
    return cell;
  };
  const createFigure = (id, caption, grid, getColumnLabel, getRowLabel, createSlotCell) => {
    const headers = grid[0].filter((_, index) => index % 4 === 0).map((slot) => createElement("th", { colSpan: 4 }, `${getColumnLabel(slot)}`));
    const lines = grid.map((row, index) => createElement("tr", {}, createElement("th", {}, getRowLabel(row, index)), row.map(createSlotCell)));
    const head = createElement("thead", {}, createElement("tr", {}, createElement("th"), headers));
    const table = createElement("table", { tabIndex: 0, ariaLabel: `${caption}. Arrow keys select an element.` }, head, createElement("tbody", {}, lines));
    table.onkeydown = (event) => {
      const step = ARROW_STEPS[event.key];
      if (!step || event.altKey) return;
      event.preventDefault();
      const row = grid.findIndex((line) => line.includes(selected));
      selectSlot(row < 0 ? grid[0][0] : (grid[row + step[1]]?.[grid[row].indexOf(selected) + step[0]] ?? selected));
      selected.cells.find((cell) => table.contains(cell)).scrollIntoView({ block: "nearest", inline: "nearest" });
    };
    return createElement("figure", { id }, createElement("figcaption", {}, caption), table);
  };

  const slotsPerRegister = REGISTER_BYTES / shape.elem_bytes;
  const registers = Array.from({ length: slots.length / slotsPerRegister }, (_, index) => slots.slice(index * slotsPerRegister, (index + 1) * slotsPerRegister));
  const describeCells = (label) => (showsValues ? "" : `: each element's ${label}`);
  const startsBlock = (column) => column > 0 && column % shape.block_width === 0;
  const figures = [
    createFigure("in-memory", `In memory, by x and y${describeCells("lane")}`, rows,
      (slot) => slot.x, (row) => `${row[0].y}`, (slot) => createCell(slot, slot.lane, startsBlock(slot.column))),
    createFigure("in-registers", `In registers, by byte${describeCells("row")}, coloured by lane`, registers,
      (slot) => slot.offset, (_, index) => `r+${index}`, (slot) => createCell(slot, slot.row)),
  ];
  selectSlot(slots[Math.floor(initialOffset / shape.elem_bytes)] ?? slots[0]);
  return figures;
}


// A surface and its tiles on a canvas. The x axis counts bytes, and the y axis rows.

const LABEL_FONT = "11px system-ui, sans-serif";
const LABEL_HEIGHT = 11;
const LABEL_GAP = 5;

/** The width and height that hardware sees, through 24-bit fields. */
const getExtent = (surface) => [surface.width, surface.height].map((size) => ((size - 1) & 0xffffff) + 1);

const getColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** A message's rectangle on its surface: x, y, width and height. */
function getTile({ x, y, shape }) {
  const size = shape.elem_bytes;
  return [x * size, y, shape.block_width * shape.array_len * size, shape.block_height];
}

function createHatching(context, name) {
  const swatch = new OffscreenCanvas(6, 6).getContext("2d");
  swatch.fillStyle = getColour(name);
  for (let x = 0; x < 6; x++) swatch.fillRect(x, 5 - x, 1.5, 1);
  return context.createPattern(swatch.canvas, "repeat");
}

class Plot {
  /** `isVisible` filters the messages. A thumbnail has no margin and no labels. */
  constructor(canvas, surface, isVisible, isThumbnail = false) {
    Object.assign(this, { canvas, surface, isVisible, isThumbnail, selected: null });
    const getKey = (message) => `${getTile(message)} ${message.shape.op} ${message.status}`;
    surface.tiles ??= [...new Map(surface.messages.map((each) => [getKey(each), each])).values()];
    const transfer = surface.tiles.find((tile) => tile.shape.op !== "prefetch") ?? surface.tiles[0];
    this.elementBytes = transfer?.shape.elem_bytes ?? 1;
    const [width, height] = getExtent(surface);
    this.labels = { right: `x = ${Math.floor(width / this.elementBytes)}`, bottom: `y = ${height}` };
    this.fit();
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  measureLabel(text) {
    return Object.assign(this.canvas.getContext("2d"), { font: LABEL_FONT }).measureText(text).width;
  }

  /** Shows the surface and the tiles near it, with square elements unless the aspect ratio is extreme. */
  fit() {
    const extent = getExtent(this.surface);
    const [low, high] = [[0, 0], [...extent]];
    for (const tile of this.surface.tiles.filter(this.isVisible).map(getTile)) {
      extent.forEach((size, axis) => {
        low[axis] = Math.max(Math.min(low[axis], tile[axis]), -size - 256);
        high[axis] = Math.min(Math.max(high[axis], tile[axis] + tile[axis + 2]), 2 * size + 256);
      });
    }
    const margins = this.isThumbnail ? [1, 1] : [this.measureLabel(this.labels.bottom) + 2 * LABEL_GAP, 24];
    const maxScale = this.size.map((size, axis) => Math.max(size - 2 * margins[axis], 1) / (high[axis] - low[axis]));
    const square = Math.min(maxScale[0] * this.elementBytes, maxScale[1]);
    this.scale = [square / this.elementBytes, square].map((scale, axis) => Math.max(scale, maxScale[axis] / 8));
    this.origin = this.size.map((size, axis) => (size - (low[axis] + high[axis]) * this.scale[axis]) / 2);
    this.isFitted = true;
    this.draw();
  }

  /** Keeps a view that the user has zoomed or panned. */
  handleResize() {
    if (this.isFitted) this.fit();
    else this.draw();
  }

  pan(delta) {
    this.origin = this.origin.map((coordinate, axis) => coordinate + delta[axis]);
    this.isFitted = false;
    this.draw();
  }

  zoom(factor, centre = this.size.map((size) => size / 2)) {
    this.scale = this.scale.map((scale) => scale * factor);
    this.pan(centre.map((coordinate, axis) => (this.origin[axis] - coordinate) * (factor - 1)));
  }

  /** Centres the selected tile if it is entirely off the canvas. */
  revealSelected() {
    const box = this.toCanvas(getTile(this.selected));
    const getShift = (size, axis) => (box[axis] < size && box[axis] + box[axis + 2] > 0 ? 0 : (size - box[axis + 2]) / 2 - box[axis]);
    const delta = this.size.map(getShift);
    if (delta.some(Boolean)) this.pan(delta);
  }

  /** The byte and row under a point of the canvas. */
  toSurface(point) {
    return point.map((coordinate, axis) => Math.floor((coordinate - this.origin[axis]) / this.scale[axis]));
  }

  toCanvas([x, y, width, height]) {
    const [[left, top], [scaleX, scaleY]] = [this.origin, this.scale];
    return [left + x * scaleX, top + y * scaleY, width * scaleX, height * scaleY];
  }

  /** The visible messages whose tile covers a byte and row. */
  findMessages(position) {
    const covers = (tile) => position.every((coordinate, axis) => tile[axis] <= coordinate && coordinate < tile[axis] + tile[axis + 2]);
    return this.surface.messages.filter((message) => this.isVisible(message) && covers(getTile(message)));
  }

  /** The visible message whose tile is the nearest to the selected one in the direction `step`. */
  findNeighbour(step) {
    const [start, axis] = [getTile(this.selected), step[0] ? 0 : 1];
    let [nearest, minDistance] = [undefined, Infinity];
    for (const message of this.surface.messages.filter(this.isVisible)) {
      const tile = getTile(message);
      const advance = (tile[axis] - start[axis]) * step[axis];
      // A tile in the same row or column is nearer than any other.
      const distance = advance + Math.abs(tile[1 - axis] - start[1 - axis]) * 2 ** 32;
      if (advance > 0 && distance < minDistance) [nearest, minDistance] = [message, distance];
    }
    return nearest;
  }

  draw() {
    const [{ canvas }, [width, height]] = [this, this.size];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const bounds = this.toCanvas([0, 0, ...getExtent(this.surface)]);
    const [left, top, right, bottom] = [bounds[0], bounds[1], bounds[0] + bounds[2], bounds[1] + bounds[3]];
    const listBoxes = (predicate) =>
      this.surface.tiles
        .filter((tile) => this.isVisible(tile) && predicate(tile))
        .map((tile) => this.toCanvas(getTile(tile)))
        .filter(([x, y, w, h]) => x < width && y < height && x + w > 0 && y + h > 0);
    const fillBoxes = (boxes, colour, alpha, minSize = 0) => {
      context.fillStyle = context.strokeStyle = getColour(colour);
      for (const [x, y, w, h] of boxes) {
        context.globalAlpha = alpha;
        context.fillRect(x, y, Math.max(w, minSize), Math.max(h, minSize));
        context.globalAlpha = 0.7;
        if (w > 3 && h > 3) context.strokeRect(x + 0.5, y + 0.5, w - 1, h - 1);
      }
      context.globalAlpha = 1;
    };

    // Where tiles are omitted, an empty area is unknown rather than untouched.
    context.fillStyle = this.surface.undrawnCount ? createHatching(context, "line") : getColour("ground");
    context.fillRect(...bounds);
    for (const [op, outsideColour] of [["prefetch"], ["load", "zero"], ["store", "skipped"]]) {
      const boxes = listBoxes((tile) => tile.shape.op === op);
      const overhangs = boxes.filter(([x, y, w, h]) => x < left || y < top || x + w > right + 1e-6 || y + h > bottom + 1e-6);
      if (outsideColour) {
        context.save();
        context.beginPath();
        context.rect(0, 0, width, height);
        context.rect(...bounds);
        context.clip("evenodd");
        [context.fillStyle, context.strokeStyle] = [createHatching(context, outsideColour), getColour(outsideColour)];
        overhangs.forEach((box) => (context.fillRect(...box), context.strokeRect(...box)));
        context.restore();
      }
      context.save();
      context.beginPath();
      if (outsideColour) (context.rect(...bounds), context.clip());
      fillBoxes(boxes, op, 0.2);
      context.restore();
    }
    fillBoxes(listBoxes((tile) => tile.status === "illegal"), "illegal", 0.25);
    fillBoxes(listBoxes((tile) => tile.status === "differs"), "differs", 0.6, 4);
    context.fillStyle = context.strokeStyle = getColour("text");
    context.strokeRect(...bounds);
    if (!this.isThumbnail) {
      this.drawLabel(context, "0", left - LABEL_GAP, top - LABEL_GAP);
      this.drawLabel(context, this.labels.bottom, left - LABEL_GAP, Math.max(bottom, top + LABEL_HEIGHT));
      this.drawLabel(context, this.labels.right, Math.max(right, left + this.measureLabel(this.labels.right)), top - LABEL_GAP);
    }
    if (this.selected) {
      const [x, y, w, h] = this.toCanvas(getTile(this.selected));
      context.lineWidth = 2.5;
      context.strokeRect(x - 1, y - 1, w + 2, h + 2);
    }
  }

  /** Draws `text` with its bottom right corner at `x` and `y`, if all of it is on the canvas. */
  drawLabel(context, text, x, y) {
    const [textWidth, [width, height]] = [this.measureLabel(text), this.size];
    if (x >= textWidth && x <= width && y >= LABEL_HEIGHT && y <= height - 3) context.fillText(text, x - textWidth, y);
  }
}


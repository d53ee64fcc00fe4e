// The embedded data, with its references resolved.

const data = JSON.parse(getElement("data").textContent);
const { totals } = data;
const isComparison = data.traces.length > 1;
const TRACE_NAMES = "AB";

const launches = new Map(Object.values(data.launches).map((launch) => [launch.index, { ...launch, surfaces: [], messages: [] }]));
const surfaces = data.surfaces.map((fields, index) => {
  const launch = launches.get(fields.launch);
  const surface = { ...fields, launch, counts: data.tallies[index], undrawnCount: data.undrawn_counts[index], messages: [] };
  launch.surfaces.push(surface);
  return surface;
});
const messages = data.messages.map(([record, siteIndex, surfaceIndex, x, y, trace, group, thread, step, status], index) => {
  const [site, surface] = [data.sites[siteIndex], surfaces[surfaceIndex]];
  const message = { index, record, trace, site, shape: site.shape, surface, x, y, group, thread, step };
  Object.assign(message, { status: [null, "illegal", "differs"][status], detail: data.details[index] });
  surface.messages.push(message);
  surface.launch.messages.push(message);
  return message;
});
for (const difference of data.differences) {
  if (difference.message !== null) messages[difference.message].difference = difference;
}

const formatSurfaceName = (surface) => (surface.buffer ?? surface.base) + (surface.offset ? ` + ${surface.offset}` : "");
const formatSurfaceSize = (surface) => `${surface.width} bytes × ${surface.height} rows, pitch ${surface.pitch}`;

/** The message to show first of `candidates`: a listed difference, or else one that has registers. */
function findRepresentative(candidates) {
  return candidates.find((each) => each.difference) ?? candidates.find((each) => each.site.layout) ?? candidates[0];
}

/** The rules that `message` breaks in the trace with index `trace`. */
const listViolations = ({ detail }, trace) => ((trace === 1 && detail?.other) || detail)?.violations ?? [];

/** The embedded message that `finding` reports, if there is one. */
function findReportedMessage({ kernel, launch, trace, rule, message: text, place, group, thread }) {
  if (!place) return undefined;
  const isAtSite = (each) => each.site.place?.offset === place.offset && each.surface.kernel === kernel && each.trace <= trace;
  const isSameThread = (each) => `${each.group},${each.thread}` === `${group},${thread}`;
  const breaksRule = (each) => listViolations(each, trace).some((violation) => violation.rule === rule);
  const hasSameText = (each) => listViolations(each, trace).some((violation) => violation.rule === rule && text.includes(violation.text));
  const inLaunch = (launches.get(launch)?.messages ?? []).filter(isAtSite);
  // Older traces of `xesim exec` have all findings after the last launch.
  const exact = inLaunch.find(hasSameText) ?? messages.find((each) => isAtSite(each) && hasSameText(each));
  return exact ?? inLaunch.find(breaksRule) ?? inLaunch.find(isSameThread);
}


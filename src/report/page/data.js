// Reads what src/report/html wrote into the page.

/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} title
 * @property {string} heading of its column in the table of plugins, for a metric of memory
 * @property {number} place of that column, from the left; 0 for no column
 * @property {string} unit
 * @property {number} column of the costs
 * @property {number} plugin_column the column to use for one plugin alone; differs for a peak
 * @property {boolean} is_time it has a timeline, so a range applies to it
 * @property {boolean} is_of_calls it counts time within slow calls
 * @property {boolean} is_exact it is shown without an error of sampling
 * @property {number[]} steps what one sample stands for in the first two recordings, or 0
 * @property {boolean} is_fault any amount of it is bad
 * @property {number} sample mean bytes between samples if it is an estimate, else 0
 * @property {string} why_empty
 */

/**
 * @typedef {{name: string, plugin: number, own: boolean, generated: boolean}} Library
 * @typedef {[short: string, full: string, library: number]} FunctionEntry
 * @typedef {{kind: string, start: number, end: number, library: number, text: string}} Mark
 * @typedef {{function: string, file: string, line: number, module: string,
 *   third_party?: boolean}} Frame
 * @typedef {{path: string, is_newer: boolean, lines: Record<number, string>}} Source
 * @typedef {{tid: number, name: string}} Thread
 * @typedef {{message: string, ending: string, crashed: boolean, run: number, stack: Frame[],
 *   thread?: Thread, dump?: string, last_stacks: (Thread & {stack: Frame[]})[]}} Ending
 * @typedef {{kind: string, severity: string, message: string, place: string, bytes: number,
 *   notes: string[], help: string, label: string, stack: Frame[], commands: string[],
 *   command_count: number, known?: boolean, stacks?: {label: string, frames: Frame[]}[]}} Finding
 * @typedef {{path: string, loads: number, lost_bytes: number, held_bytes: number,
 *   lost_by_load: number[], findings: Finding[]}} PluginVerdict
 * @typedef {{kind: string, message: string, count: number, known?: boolean}} BlindSpot
 * @typedef {{plugin: string, kind: string, place: string | null, message: string}} FixedFinding
 * @typedef {{file: string, known: number, fixed: FixedFinding[], unchecked: number}} Baseline
 * @typedef {{complete: boolean, errors: number, warnings: number, plugins: PluginVerdict[],
 *   blind_spots: BlindSpot[], suppressions: {name: string, findings: number}[],
 *   passed_over: {summary: string, findings: number}[], death?: string,
 *   without_plugin: {lost_bytes: number, growing_bytes: number, findings: Finding[]},
 *   hidden_plugins: {path: string, errors: number}[],
 *   hang?: import("page/hang.js").Hang, baseline?: Baseline}} Verdict
 * @typedef {{path: string, command: string, description: string, started: number,
 *   is_before: boolean}} Recording
 */

/**
 * A slow call's `number` is that of readSlowCalls(), which has its place on the timeline.
 * @typedef {{number: number, duration: number, thread: number, thread_name: string,
 *   ran: number | null, blocked: number | null, preempted: number | null, faults: number | null,
 *   alloc_objects: number | null}} SlowCall
 * @typedef {[start: number, end: number, count: number, total: number, max: number]} CallSpan
 * @typedef {{function: string, name: string, module: string, library: number, count: number,
 *   unfinished: number, total: number, p50: number, p99: number, p999: number, max: number,
 *   slow: SlowCall[], notes: string[], histogram: [duration: number, count: number][],
 *   denormals: {examined: number, count: number}, spans: CallSpan[]}} TimedFunction
 * @typedef {{runs: number, mean: number, variance: number}} Series one figure over a build's runs
 * @typedef {{time: number, growth: number, in_blocks: number | null, in_mappings: number | null,
 *   unexplained: number | null}} MemorySample
 * @typedef {MemorySample & {pid: number, command: string, peak_resident: number,
 *   samples: MemorySample[]}} Growth
 */

/**
 * A part of what `plugprof report --json` gives.
 * @typedef {object} Overview
 * @property {boolean} complete
 * @property {boolean} heap_is_estimated
 * @property {Recording[]} recordings
 * @property {Record<string, number>} totals
 * @property {{name: string, path: string, loads: number, heap_measured?: boolean}[]} plugins
 * @property {TimedFunction[]} calls
 * @property {import("page/loads.js").LoadTimes} load_times
 * @property {Growth[]} memory
 * @property {Ending[]} endings
 * @property {BlindSpot[]} blind_spots
 */

/**
 * @typedef {object} Description
 * @property {Overview} overview
 * @property {Verdict} [verdict]
 * @property {boolean} compares the recordings that are `is_before` with the others
 * @property {{function: string, library: number,
 *   percentiles: [before: Series, after: Series][]}[]} call_changes
 * @property {string} metric the one to open on
 * @property {Metric[]} metrics
 * @property {string} filter what the command line left out, in words
 * @property {string[]} notes sentences on what the figures leave out
 * @property {Library[]} libraries
 * @property {FunctionEntry[]} functions
 * @property {{name: string, path: string, third_party: boolean}[]} files
 * @property {Source[]} [sources] of the files that could be read, if the writer asked for them
 * @property {{number: number, name: string, run: number}[]} threads
 * @property {Mark[]} marks
 * @property {number} begin
 * @property {number} duration
 * @property {{costs: number, sites: number, lines: number, slices: number,
 *   slow_calls: number, columns: number}} counts
 * @property {string} numbers base64 of gzip: the costs, the sites, the lines, the slices and
 *   the slow calls
 */

/** Bits of a cost's `flags`. */
export const IN_OWN_CODE = 1;
export const UNSAMPLED = 2;

/** @typedef {Awaited<ReturnType<typeof readProfile>>} Profile */

/**
 * Signed numbers of seven bits a byte, lowest first.
 * @param {Uint8Array} bytes
 */
function numberReader(bytes) {
  let place = 0;
  return () => {
    const first = bytes[place++];
    let magnitude = (first & 0x7f) >> 1;
    for (let byte = first, scale = 64; byte >= 0x80; scale *= 128) {
      byte = bytes[place++];
      magnitude += (byte & 0x7f) * scale;
    }
    return first & 1 ? -magnitude - 1 : magnitude;
  };
}

/** @param {string} base64 */
async function unpack(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * @param {number} count
 * @param {number} length
 */
function newColumns(count, length) {
  return Array.from({ length: count }, () => new Uint32Array(length));
}

/**
 * What one thread spent at one site. `build` tells apart the files of a plugin that was replaced
 * during the run. A heap cost is the own cost of the site `wrappers` levels above that one, or
 * `outsidePlugin` levels where one plugin is chosen.
 * @param {() => number} next
 * @param {Description["counts"]} counts
 */
function readCosts(next, { costs: count, columns }) {
  const [site, thread, plugin, build, flags, slice, call] = newColumns(7, count);
  const [wrappers, outsidePlugin] = newColumns(2, count);
  /** @type {Float64Array[]} */
  const amounts = Array(columns).fill(new Float64Array(count));
  const zeros = amounts[0];
  for (let i = 0; i < count; i++) {
    site[i] = (i ? site[i - 1] : 0) + next();
    thread[i] = next();
    plugin[i] = next();
    build[i] = next();
    flags[i] = next();
    slice[i] = next();
    call[i] = next();
    wrappers[i] = next();
    outsidePlugin[i] = next();
    for (let present = next(), column = 0; present; present >>= 1, column++) {
      if (!(present & 1)) continue;
      if (amounts[column] === zeros) amounts[column] = new Float64Array(count);
      amounts[column][i] = next();
    }
  }
  return {
    count,
    site,
    thread,
    plugin,
    build,
    flags,
    slice,
    call,
    wrappers,
    outsidePlugin,
    amounts,
  };
}

/**
 * The call tree by source line. Site 0 is its root, and a parent's number is lower than its
 * child's.
 * @param {() => number} next
 * @param {number} count
 */
function readSites(next, count) {
  const [parent, line] = newColumns(2, count);
  for (let site = 1; site < count; site++) {
    parent[site] = site - next();
    line[site] = next();
  }
  return { count, parent, line };
}

/**
 * Each distinct line of a function. Line 0 stands for none.
 * @param {() => number} next
 * @param {number} count
 */
function readLines(next, count) {
  const [func, file, number] = newColumns(3, count);
  for (let line = 1; line < count; line++) {
    func[line] = next();
    file[line] = next();
    number[line] = next();
  }
  return { count, func, file, number };
}

/**
 * The call tree by function: the sites of one function under one parent become one node. Node 0 is
 * its root, and a parent's number is lower than its child's.
 * @param {ReturnType<typeof readSites>} sites
 * @param {ReturnType<typeof readLines>} lines
 * @param {number} functionCount
 */
function mergeSites(sites, lines, functionCount) {
  const [firstCallee, nextCallee] = newColumns(2, sites.count);
  for (let site = sites.count - 1; site > 0; site--) {
    nextCallee[site] = firstCallee[sites.parent[site]];
    firstCallee[sites.parent[site]] = site;
  }

  const [parent, func, firstChild, nextSibling] = newColumns(4, sites.count);
  const [ofSite, firstSite, nextSite] = newColumns(3, sites.count);
  const latestNode = new Uint32Array(functionCount);
  let count = 1;
  /** @type {(site: number, under: number) => void} */
  const place = (site, under) => {
    const own = lines.func[sites.line[site]];
    if (!latestNode[own] || parent[latestNode[own]] !== under) {
      parent[count] = under;
      func[count] = own;
      nextSibling[count] = firstChild[under];
      firstChild[under] = latestNode[own] = count++;
    }
    ofSite[site] = latestNode[own];
    nextSite[site] = firstSite[ofSite[site]];
    firstSite[ofSite[site]] = site;
  };
  for (let node = 0; node < count; node++) {
    let site = firstSite[node];
    do {
      for (let callee = firstCallee[site]; callee; callee = nextCallee[callee]) place(callee, node);
    } while ((site = nextSite[site]));
  }
  return { count, parent, func, firstChild, nextSibling, ofSite, firstSite, nextSite };
}

/**
 * Slice 0 stands for none.
 * @param {() => number} next
 * @param {number} count
 */
function readSlices(next, count) {
  const [start, end, live, high] = Array.from({ length: 4 }, () => new Float64Array(count));
  for (let slice = 1; slice < count; slice++) {
    start[slice] = next();
    end[slice] = start[slice] + next();
    live[slice] = next();
    high[slice] = next();
  }
  return { count, start, end, live, high };
}

/**
 * `timed` is an index into the overview's calls, or -1. Call 0 stands for none.
 * @param {() => number} next
 * @param {number} count
 */
function readSlowCalls(next, count) {
  const [start, end, timed] = Array.from({ length: 3 }, () => new Float64Array(count));
  for (let call = 1; call < count; call++) {
    start[call] = next();
    end[call] = start[call] + next();
    timed[call] = next();
  }
  return { count, start, end, timed };
}

/** @param {string} json */
export async function readProfile(json) {
  /** @type {Description} */
  const { numbers, counts, ...description } = JSON.parse(json);
  const next = numberReader(await unpack(numbers));
  const costs = readCosts(next, counts);
  const sites = readSites(next, counts.sites);
  const lines = readLines(next, counts.lines);
  const slices = readSlices(next, counts.slices);
  const slowCalls = readSlowCalls(next, counts.slow_calls);
  const nodes = mergeSites(sites, lines, description.functions.length);
  return { ...description, costs, sites, lines, nodes, slices, slowCalls };
}

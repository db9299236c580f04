// Reads what html.c wrote into the page.

/**
 * @typedef {{name: string, title: string, unit: string, column: number, is_time: boolean,
 *   why_empty: string}} Metric
 * @typedef {{name: string, plugin: number, own: boolean}} Library
 * @typedef {[short: string, full: string, library: number, place: string]} FunctionEntry
 * @typedef {{kind: string, start: number, end: number, library: number, text: string}} Mark
 * @typedef {{function: string, file: string, line: number, module: string}} Call
 * @typedef {{tid: number, name: string}} Thread
 * @typedef {{message: string, ending: string, stack: Call[], thread?: Thread, dump?: string,
 *   last_stacks: (Thread & {stack: Call[]})[]}} Ending
 * @typedef {{severity: string, message: string, notes: string[], help: string, stack: Call[],
 *   other_label?: string, other_stack?: Call[]}} Finding
 * @typedef {{path: string, loads: number, lost_bytes: number, findings: Finding[]}} PluginVerdict
 * @typedef {{complete: boolean, errors: number, warnings: number, plugins: PluginVerdict[],
 *   suppressions: {name: string, findings: number}[]}} Verdict
 * @typedef {Record<string, number>} Amounts
 */

/**
 * What `plugprof report --json` gives too.
 * @typedef {object} Overview
 * @property {boolean} complete
 * @property {boolean} heap_is_estimated
 * @property {{path: string, command: string, description: string, started: number}[]} recordings
 * @property {Amounts} totals
 * @property {(Amounts & {name: string, path: string})[]} plugins
 * @property {Amounts} host
 * @property {number} unsampled_cpu
 * @property {Ending[]} endings
 * @property {{kind: string, message: string, count: number}[]} blind_spots
 */

/**
 * @typedef {object} Description
 * @property {Overview} overview
 * @property {Verdict} [verdict]
 * @property {boolean} compares the second recording with the first
 * @property {string} metric the one to open on
 * @property {Metric[]} metrics
 * @property {string} filter what the command line left out, in words
 * @property {Library[]} libraries
 * @property {FunctionEntry[]} functions
 * @property {{number: number, name: string, run: number}[]} threads
 * @property {Mark[]} marks
 * @property {number} begin
 * @property {number} duration
 * @property {{costs: number, nodes: number, slices: number, columns: number}} counts
 * @property {string} numbers base64 of gzip: the costs, then the nodes, then the slices
 */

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
 * What one thread spent at one node of the call tree. The last column is what was live at the peak
 * of the cost's own plugin.
 * @param {() => number} next
 * @param {Description["counts"]} counts
 */
function readCosts(next, { costs: count, columns }) {
  const [node, thread, plugin, slice] = Array.from({ length: 4 }, () => new Uint32Array(count));
  const amounts = Array.from({ length: columns }, () => new Float64Array(count));
  for (let i = 0; i < count; i++) {
    node[i] = (i ? node[i - 1] : 0) + next();
    thread[i] = next();
    plugin[i] = next();
    slice[i] = next();
    for (let present = next(), column = 0; present; present >>= 1, column++) {
      if (present & 1) amounts[column][i] = next();
    }
  }
  return { count, node, thread, plugin, slice, amounts };
}

/**
 * The call tree. Node 0 is its root, and a parent's number is lower than its child's.
 * @param {() => number} next
 * @param {number} count
 */
function readNodes(next, count) {
  const [parent, func, firstChild, nextSibling] = Array.from(
    { length: 4 },
    () => new Uint32Array(count),
  );
  for (let node = 1; node < count; node++) {
    parent[node] = node - next();
    func[node] = next();
    nextSibling[node] = firstChild[parent[node]];
    firstChild[parent[node]] = node;
  }
  return { count, parent, func, firstChild, nextSibling };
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

/** @param {string} json */
export async function readProfile(json) {
  /** @type {Description} */
  const { numbers, counts, ...description } = JSON.parse(json);
  const next = numberReader(await unpack(numbers));
  return {
    ...description,
    costs: readCosts(next, counts),
    nodes: readNodes(next, counts.nodes),
    slices: readSlices(next, counts.slices),
  };
}

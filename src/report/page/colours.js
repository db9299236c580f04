// A colour for each module: vivid for plugins, pale for their dependencies, violet for a runtime's
// generated code, and grey for the host.

/** @import {Profile} from "page/data.js" */
/** @import {Change} from "page/statistics.js" */

const PLUGIN_HUES = [55, 185, 135, 15, 235, 95, 340, 305];
const GENERATED_HUE = 280;
const MODULE_HUES = [250, 165, 65, 305, 115, 20, 205];

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/**
 * One of the style sheet's colours.
 * @param {string} name
 */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * @param {number} strength 0 is grey and 1 is vivid
 * @param {number} hue
 * @param {number} shade a small change of lightness
 */
function colour(strength, hue, shade = 0) {
  const lightness = isDark() ? 0.35 + 0.16 * strength : 0.9 - 0.1 * strength;
  return `oklch(${lightness + shade} ${0.008 + 0.125 * strength} ${hue})`;
}

export const matchColour = () => (isDark() ? "oklch(0.52 0.19 330)" : "oklch(0.8 0.17 330)");
export const heapColour = () => colour(0.45, 160);

/**
 * Red for growth and blue for shrinking, stronger for a larger part. Noise is grey.
 * @param {Pick<Change, "before" | "after" | "sign">} change
 */
export function changeColour({ before, after, sign }) {
  const part = sign && (after - before) / (after + before);
  return colour(Math.min(1, Math.sqrt(Math.abs(part)) * 1.2), part > 0 ? 25 : 250);
}

export class Palette {
  /** @param {Profile} profile */
  constructor({ libraries, overview, functions }) {
    const rankOfName = new Map(overview.plugins.map(({ name }, rank) => [name, rank]));
    const used = new Set(functions.map(([, , library]) => library));
    let others = 0;

    this.functions = functions;
    /** Where no plugin cost anything there is nothing to set apart, so the host gets colours. */
    this.hasPlugins = libraries.some((library, number) => library.own && used.has(number));
    this.tones = libraries.map((library, number) => {
      if (!library.plugin && library.generated) return { hue: GENERATED_HUE, strength: 0.7 };
      if (!library.plugin) {
        const hue = MODULE_HUES[number && used.has(number) ? others++ % MODULE_HUES.length : 0];
        return { hue, strength: number ? (this.hasPlugins ? 0.08 : 0.6) : 0 };
      }
      const rank = rankOfName.get(libraries[library.plugin].name) ?? 0;
      return { hue: PLUGIN_HUES[rank % PLUGIN_HUES.length], strength: library.own ? 1 : 0.4 };
    });
  }

  /**
   * @param {number} library
   * @param {number} shade
   */
  ofLibrary(library, shade = 0) {
    return colour(this.tones[library].strength, this.tones[library].hue, shade);
  }

  /**
   * Neighbours in one module differ slightly, so that each can be made out.
   * @param {number} func
   */
  ofFunction(func) {
    return this.ofLibrary(this.functions[func][2], (((func * 7) % 5) - 2) * 0.011);
  }

  /**
   * For all that is charged to a plugin, or with 0, to the host.
   * @param {number} plugin
   */
  ofPlugin(plugin) {
    if (plugin) return this.ofLibrary(plugin);
    return colour(this.hasPlugins ? 0.05 : 0.6, 250, this.hasPlugins && !isDark() ? -0.08 : 0);
  }
}

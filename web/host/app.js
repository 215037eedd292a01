// ComfyUI's front end, which has few types for what a node pack uses.

// @ts-expect-error: served by ComfyUI
import { app as served } from "../../../scripts/app.js";

/** @type {any} */
export const app = served;

/** @type {Fetch} */
export const fetchApi = (route, options) => app.api.fetchApi(route, options);

/** @type {(route: string, body: string) => Promise<any>} */
export const ask = async (route, body) => (await fetchApi(`/videocanvas/${route}`, { method: "POST", body })).json();

/**
 * For all that the host calls in the middle of its own work, which an error of ours would leave half done.
 * @template {any[]} Given @param {(...args: Given) => void} action @returns {(...args: Given) => void}
 */
export const guarded =
  (action) =>
  (...args) => {
    try {
      action(...args);
    } catch (error) {
      reportError(error);
    }
  };

/** Calls `after` whenever a method has run. @type {(object: any, name: string, after: (...args: any[]) => void) => void} */
export function follow(object, name, after) {
  const before = object[name];
  object[name] = (/** @type {any[]} */ ...args) => {
    const result = before?.apply(object, args);
    guarded(after)(...args);
    return result;
  };
}

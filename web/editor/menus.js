// Opens every <select> of the editor as a list, and gives the keyboard back after a choice. A browser's own menu takes
// an arrow or a letter as a choice while it is closed, and even Escape as one while it is open.

import { el } from "./dom.js";
import { clamp } from "./geometry.js";

const OPENING = ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight", "Space", "Enter"];

export class Menus {
  /** `home` gets the keyboard if nothing is chosen. @type {{ menu: HTMLSelectElement, list: HTMLSelectElement, home: HTMLElement } | undefined} */
  #open;

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    /** @type {(event: Event) => Element} */
    const controlOf = (event) => {
      const target = /** @type {Element} */ (event.target);
      return target.closest("label")?.control ?? target;
    };
    root.addEventListener("mousedown", (event) => {
      const menu = controlOf(event);
      if (!(menu instanceof HTMLSelectElement) || menu === this.#open?.list || event.button) return;
      event.preventDefault();
      if (menu === this.#open?.menu) this.#close();
      else this.#show(menu, root);
    });
    // A label would hand the keyboard to its closed menu.
    root.addEventListener("click", (event) => controlOf(event).matches("select") && event.preventDefault());
    root.addEventListener("change", (event) => {
      // A tick box that was clicked would keep Space.
      const isDone = controlOf(event).matches("select:not(.vc-list), [type=checkbox]:not(:focus-visible)");
      if (isDone) root.focus({ preventScroll: true });
    });
  }

  /** @param {HTMLSelectElement} menu @param {HTMLElement} home */
  #show(menu, home) {
    this.#close();
    const options = [...menu.options].filter(({ hidden }) => !hidden);
    const list = el(
      "select",
      { className: "vc-list", popover: "manual", size: clamp(options.length, 2, 16) },
      ...options.map(({ value, text }) => el("option", { value }, text)),
    );
    Object.assign(list, { value: menu.value, ariaLabel: `${menu.ariaLabel} choices` });
    const under = (/** @type {Event} */ { target }) => target instanceof HTMLOptionElement && (target.selected = true);
    list.onpointermove = under;
    list.onmouseup = (event) => under(event) && this.#choose();
    list.onblur = () => this.#close(false);
    this.root.append(list);
    list.showPopover();
    const { left, top, bottom, width } = menu.getBoundingClientRect();
    Object.assign(list.style, {
      inset: "auto",
      height: "auto",
      minWidth: `${width}px`,
      padding: "4px",
      overflow: "auto",
    });
    const y = bottom + list.offsetHeight > innerHeight ? top - list.offsetHeight : bottom;
    Object.assign(list.style, { left: `${Math.min(left, innerWidth - list.offsetWidth)}px`, top: `${y}px` });
    list.focus({ preventScroll: true });
    this.#open = { menu, list, home };
  }

  #close(refocus = true) {
    const open = this.#open;
    this.#open = undefined;
    if (refocus) open?.home.focus({ preventScroll: true });
    open?.list.remove();
  }

  #choose() {
    if (!this.#open) return;
    const { menu, list } = this.#open;
    this.#open.home = this.root;
    this.#close();
    if (list.selectedIndex < 0 || list.value === menu.value) return;
    menu.value = list.value;
    for (const type of ["input", "change"]) menu.dispatchEvent(new Event(type, { bubbles: true }));
  }

  /** Whether a menu has used the key. @param {KeyboardEvent} event @param {string} name */
  takes(event, name) {
    const menu = event.target;
    if (!(menu instanceof HTMLSelectElement)) return false;
    if (name === "Tab") return (this.#close(), true);
    const isOpen = menu === this.#open?.list;
    if (isOpen && !["Enter", "Space", "Escape"].includes(name)) return true;
    if (!/^(Ctrl\+|F\d)/.test(name)) event.preventDefault();
    if (!isOpen && !OPENING.includes(name)) return false;
    if (event.repeat) return true;
    if (!isOpen) this.#show(menu, menu);
    else if (name === "Escape") this.#close();
    else this.#choose();
    return true;
  }
}

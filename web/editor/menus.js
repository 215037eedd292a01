// Keeps the editor's menus from holding on to the keyboard, and from changing until a choice is made.

const OPENING = ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight", "Space", "Enter"];

export class Menus {
  /** The menu or tick box that the pointer went to, which is then not being worked by keys. @type {Element | undefined} */
  #clicked;

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    root.addEventListener("pointerdown", (event) => {
      const target = /** @type {HTMLElement} */ (event.target);
      const control = target.closest("label")?.control ?? target;
      this.#clicked = control.closest("select, [type=checkbox]") ?? undefined;
    });
    root.addEventListener("change", ({ target }) => {
      if (target instanceof HTMLSelectElement || target === this.#clicked) this.#giveBack();
    });
  }

  #giveBack() {
    this.#clicked = undefined;
    this.root.focus({ preventScroll: true });
  }

  /**
   * Whether the key has opened a menu. An open one keeps its keys from the page, so this one is closed, and would
   * otherwise take an arrow or a letter as a choice.
   * @param {KeyboardEvent} event @param {string} name
   */
  opens(event, name) {
    const menu = event.target;
    if (name === "Tab") this.#clicked = undefined;
    if (name === "Tab" || !(menu instanceof HTMLSelectElement)) return false;
    const opens = menu !== this.#clicked && OPENING.includes(name);
    if (menu === this.#clicked) this.#giveBack();
    // Safari has no showPicker, and opens a menu on these keys itself.
    if (opens && !menu.showPicker) return true;
    if (opens || !/^(Ctrl\+|F\d)/.test(name)) event.preventDefault();
    if (opens) menu.showPicker();
    return opens;
  }
}

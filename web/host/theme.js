// Marks the page as dark or light. Front ends have their own ways of saying so, but in all the text is light on dark.

/** @param {() => void} onChange */
export function followTheme(onChange) {
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (
    new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true })
  );
  const update = () => {
    context.fillStyle = getComputedStyle(document.body).color;
    context.fillRect(0, 0, 1, 1);
    document.body.classList.toggle("vc-dark", context.getImageData(0, 0, 1, 1).data[1] > 127);
    onChange();
  };
  new MutationObserver(update).observe(document.documentElement, { attributes: true });
  update();
}

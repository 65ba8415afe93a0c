// The mouse and fingers on the stage: a tap, a drag, a pinch and the wheel.

const DRAG_PIXELS = { mouse: 4, pen: 4, touch: 10 };

/** `onTap` gets the element that was pressed, and the place on the stage. */
function listenToGestures(stage, onTap) {
  const { box } = stage;
  const pointers = new Map(); // the last place of each that is down
  let tap = null; // a press that has not yet become a drag or a pinch

  const onStage = ({ clientX, clientY }) => {
    const { left, top } = box.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  };
  const grip = () => {
    const [a, b = a] = pointers.values();
    return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, width: Math.hypot(a.x - b.x, a.y - b.y) };
  };

  box.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    tap = pointers.size ? null : event.target;
    pointers.set(event.pointerId, onStage(event));
    box.setPointerCapture(event.pointerId);
  });
  box.addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return;
    const [before, place] = [grip(), onStage(event)];
    if (tap && Math.hypot(place.x - before.x, place.y - before.y) < DRAG_PIXELS[event.pointerType]) return;
    tap = null;
    pointers.set(event.pointerId, place);
    const after = grip();
    stage.pan(after.x - before.x, after.y - before.y);
    if (before.width && after.width) stage.zoom(after.width / before.width, after.x, after.y);
  });
  box.addEventListener("pointerup", (event) => tap && onTap(tap, onStage(event)));
  for (const type of ["pointerup", "pointercancel"]) {
    box.addEventListener(type, (event) => {
      pointers.delete(event.pointerId);
      tap = null;
    });
  }

  // One finger may scroll the page, as the style sheet allows. Two belong to the tree.
  const keepPinch = (event) => pointers.size > 1 && event.cancelable && event.preventDefault();
  box.addEventListener("touchstart", keepPinch, { passive: false });
  box.addEventListener("touchmove", keepPinch, { passive: false });

  box.addEventListener("wheel", (event) => {
    const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    const pageScrolls = getComputedStyle(box).touchAction !== "none";
    if (pageScrolls && !isSideways && !event.ctrlKey) return;
    event.preventDefault();
    const { x, y } = onStage(event);
    if (isSideways) stage.pan(-event.deltaX, 0);
    else stage.zoom(Math.exp(-event.deltaY * (event.deltaMode ? 30 : 1) / 400), x, y);
  }, { passive: false });
}

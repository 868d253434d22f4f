// The browser's side of SearchWidget. Coordinates are the sketch's own pixels, whose centres are
// whole numbers. A change is sent when the hand lets go, since every search may be logged.

const POINTS = ["The eye on the left", "The eye on the right", "The mouth's centre"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const PAINT = "rgb(112, 72, 190)";

const LAYOUT = `
  <div class="editor">
    <div class="stage">
      <img class="sketch" alt="The sketch" draggable="false">
      <div class="layers"><img class="regions" alt=""><canvas></canvas></div>
      <div class="tip"></div>
    </div>
    <div class="tools">
      <div role="group" aria-label="Tool">
        <button data-tool="points">Points</button><button data-tool="brush">Brush</button><button data-tool="eraser">Eraser</button>
      </div>
      <p class="hint muted"></p>
      <label>Brush size <input class="size" type="range" min="1" max="15" step="0.5" value="5"></label>
      <div><button class="undo">Undo stroke</button> <button class="clear">Clear paint</button></div>
      <div class="named">Not seen:</div>
      <div class="origin"><span></span> <button>Use the detector</button></div>
      <figure><img class="aligned" alt="The aligned sketch"><figcaption class="muted">As it is compared</figcaption></figure>
    </div>
  </div>
  <p class="problem notice" role="alert"></p>
  <div class="ranking" aria-live="polite"></div>`;

const HINTS = {
  points: "Drag the rings to the centres of the eyes and the mouth. The arrow keys move one too.",
  brush: "Paint over what the witness did not see.",
  eraser: "Take paint off again.",
};

const clamp = (value, high) => Math.min(Math.max(value, 0), high);
const tenth = (value) => Math.round(10 * value) / 10;

async function render({ model, el }) {
  const sketch = model.get("_sketch");
  const [width, height] = sketch.size;
  const hasPoints = sketch.regions.length > 0;
  const find = (selector) => el.querySelector(selector);
  const startingPaint = Object.assign(new Image(), { src: sketch.paint });
  await startingPaint.decode();

  el.classList.add("citp-search");
  el.innerHTML = LAYOUT;
  const stage = find(".stage");
  const canvas = find("canvas");
  const pen = canvas.getContext("2d");
  find(".sketch").src = sketch.picture;
  stage.style.setProperty("--shape", width / height);
  Object.assign(canvas, { width: startingPaint.width, height: startingPaint.height });
  for (const part of [".named", ".origin", "[data-tool=points]"]) find(part).hidden = !hasPoints;

  let moving = null; // the points, while one is being moved
  let stroke = null; // and the stroke that is being drawn
  const points = () => moving ?? model.get("landmarks") ?? model.get("_answer").points;
  const radius = () => (Math.max(width, height) * find(".size").value) / 100;

  function send(name, value) {
    if (JSON.stringify(value) === JSON.stringify(model.get(name))) return;
    find(".ranking").setAttribute("aria-busy", true);
    model.set(name, value);
    model.save_changes();
  }

  function under(event) {
    const box = stage.getBoundingClientRect();
    const x = ((event.clientX - box.left) / box.width) * width - 0.5;
    const y = ((event.clientY - box.top) / box.height) * height - 0.5;
    return [tenth(x), tenth(y)];
  }

  function place(element, [x, y]) {
    element.style.left = `${(100 * (x + 0.5)) / width}%`;
    element.style.top = `${(100 * (y + 0.5)) / height}%`;
  }

  function move(index, [x, y]) {
    moving = points().map((point) => point.map(tenth));
    moving[index] = [tenth(clamp(x, width - 1)), tenth(clamp(y, height - 1))];
    drawPoints();
  }

  function letGo() {
    const moved = moving;
    moving = null;
    if (moved) send("landmarks", moved);
  }

  const rings = (hasPoints ? POINTS : []).map((title, index) => {
    const ring = Object.assign(document.createElement("button"), { className: "ring", title });
    let grip = [0, 0]; // so that the ring does not jump to the pointer
    ring.dataset.lmSuppressShortcuts = true; // or JupyterLab takes the arrow keys
    ring.onpointerdown = (event) => {
      ring.setPointerCapture(event.pointerId);
      grip = under(event).map((value, axis) => points()[index][axis] - value);
    };
    ring.onpointermove = (event) => {
      if (!ring.hasPointerCapture(event.pointerId)) return;
      move(index, under(event).map((value, axis) => value + grip[axis]));
    };
    ring.onkeydown = (event) => {
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      event.stopPropagation();
      const step = width / stage.clientWidth;
      move(index, points()[index].map((value, axis) => value + step * ARROWS[event.key][axis]));
    };
    ring.onlostpointercapture = ring.onkeyup = letGo;
    return stage.appendChild(ring);
  });

  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    stroke = { points: [under(event)], radius: radius(), erases: stage.dataset.tool === "eraser" };
    drawPaint();
  };
  canvas.onpointermove = (event) => {
    place(find(".tip"), under(event));
    find(".tip").style.width = `${(200 * radius()) / width}%`;
    if (!stroke) return;
    stroke.points.push(under(event));
    drawPaint();
  };
  canvas.onlostpointercapture = () => {
    const drawn = stroke;
    stroke = null;
    send("strokes", [...model.get("strokes"), drawn]);
  };

  find(".undo").onclick = () => send("strokes", model.get("strokes").slice(0, -1));
  find(".clear").onclick = () => {
    // One wide stroke of the eraser, so that it can be undone as any other.
    const wipe = { points: [[width / 2, height / 2]], radius: Math.max(width, height), erases: true };
    send("strokes", [...model.get("strokes"), wipe]);
  };
  find(".origin button").onclick = () => send("landmarks", null);

  const boxes = sketch.regions.map((name) => {
    const box = Object.assign(document.createElement("input"), { type: "checkbox", value: name });
    box.onchange = () => send("regions", boxes.filter((b) => b.checked).map((b) => b.value));
    find(".named").appendChild(document.createElement("label")).append(box, name);
    return box;
  });

  const tools = [...el.querySelectorAll("button[data-tool]")];
  for (const button of tools) button.onclick = () => choose(button.dataset.tool);

  function choose(tool) {
    stage.dataset.tool = tool;
    find(".hint").textContent = HINTS[tool];
    for (const button of tools) button.setAttribute("aria-pressed", button.dataset.tool === tool);
  }

  function drawPoints() {
    rings.forEach((ring, index) => place(ring, points()[index]));
    const byHand = model.get("landmarks") !== null;
    const found = "aligned" in model.get("_answer") ? "Points found automatically." : "";
    find(".origin span").textContent = byHand ? "Points placed by hand." : found;
    find(".origin button").hidden = !byHand;
  }

  function drawPaint() {
    const scale = canvas.width / width;
    pen.reset();
    pen.drawImage(startingPaint, 0, 0);
    pen.setTransform(scale, 0, 0, scale, scale / 2, scale / 2);
    Object.assign(pen, { strokeStyle: PAINT, fillStyle: PAINT, lineCap: "round", lineJoin: "round" });
    for (const each of [...model.get("strokes"), ...(stroke ? [stroke] : [])]) {
      pen.globalCompositeOperation = each.erases ? "destination-out" : "source-over";
      pen.lineWidth = 2 * each.radius;
      pen.beginPath();
      pen.arc(...each.points[0], each.radius, 0, 2 * Math.PI);
      pen.fill();
      pen.beginPath();
      for (const point of each.points) pen.lineTo(...point);
      pen.stroke();
    }
    find(".undo").disabled = model.get("strokes").length === 0;
  }

  function drawRegions() {
    for (const box of boxes) box.checked = model.get("regions").includes(box.value);
  }

  function drawAnswer() {
    const answer = model.get("_answer");
    for (const name of ["regions", "aligned"]) {
      find(`.${name}`).hidden = !answer[name];
      if (answer[name]) find(`.${name}`).src = answer[name];
    }
    find(".problem").textContent = answer.problem ?? "";
    find(".problem").hidden = !answer.problem;
    find(".ranking").innerHTML = answer.ranking ?? ""; // Python has escaped the records' text.
    find(".ranking").setAttribute("aria-busy", false);
    drawPoints();
  }

  const drawers = { landmarks: drawPoints, strokes: drawPaint, regions: drawRegions, _answer: drawAnswer };
  for (const [name, draw] of Object.entries(drawers)) {
    model.on(`change:${name}`, draw);
    draw();
  }
  choose(hasPoints ? "points" : "brush");
}

export default { render };

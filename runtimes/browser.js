// Runs models in one provider of ONNX Runtime Web: browser.js webgl|webgpu|webgpu-jsep
//
// Each line that it reads names a folder with a model.onnx, and gives the inputs as {NAME: [type, shape, bytes]}. It
// answers with a line that has the outputs as {NAME: [type, bytes]}, or an error.
const fs = require("fs");
const readline = require("readline");
const { launch, openPage } = require("./chromium.js");

const SCRIPTS = { webgl: "ort.webgl.min.js", webgpu: "ort.webgpu.min.js", "webgpu-jsep": "ort.min.js" };
const MILLISECONDS = 100_000;

/** This runs in the page, before the runtime takes hold of the console. Only its log says where each node runs. */
function keepTheLog() {
  for (const level of ["debug", "error", "info", "log", "warn"]) console[level] = (line) => window.lines.push(`${line}`);
}

/** This runs in the page too. */
async function infer({ provider, inputs, externalData }) {
  const arrays = { float16: Uint16Array, float32: Float32Array, float64: Float64Array, int8: Int8Array };
  Object.assign(arrays, { int32: Int32Array, int64: BigInt64Array, uint8: Uint8Array, bool: Uint8Array });
  const feeds = {};
  for (const [name, [type, shape, bytes]] of Object.entries(inputs)) {
    feeds[name] = new ort.Tensor(type, new arrays[type](new Uint8Array(bytes).buffer), shape);
  }
  window.lines = [];
  ort.env.wasm.numThreads = 1;
  const options = provider === "webgl" ? {} : { logSeverityLevel: 0, externalData };
  const session = await ort.InferenceSession.create("/model.onnx", { executionProviders: [provider], ...options });
  const placed = window.lines.findIndex((line) => line.includes("placed on [CPUExecutionProvider]"));
  const onProcessor = placed < 0 ? "" : window.lines.slice(placed, placed + 4).join("\n");
  const outputs = {};
  for (const [name, { type, data }] of Object.entries(await session.run(feeds, { logSeverityLevel: 3 }))) {
    outputs[name] = [type, Array.from(new Uint8Array(data.buffer, data.byteOffset, data.byteLength))];
  }
  await session.release();
  return JSON.stringify({ outputs, onProcessor });
}

async function main(target) {
  const browser = await launch();
  let folder, page;
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const job = JSON.parse(line);
    folder = job.folder;
    const watchdog = setTimeout(() => page.close(), MILLISECONDS);
    try {
      if (!page) {
        page = await openPage(browser, "/", () => [folder]);
        await page.evaluate(keepTheLog);
        await page.addScriptTag({ url: SCRIPTS[target] });
      }
      const externalData = fs.readdirSync(folder).filter((name) => name.endsWith(".data"));
      console.log(await page.evaluate(infer, { provider: target.split("-")[0], inputs: job.inputs, externalData }));
    } catch (error) {
      // A failure may leave the runtime broken, so the next model gets a new page.
      await page?.close();
      page = undefined;
      console.log(JSON.stringify({ error: error.message.split("\n    at ")[0] }));
    }
    clearTimeout(watchdog);
  }
  await browser.close();
}

main(process.argv[2]);

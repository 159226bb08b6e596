// Runs each model that is named in tractjs. Reads [[type, shape, values], ...] as JSON, and writes their first outputs.
const fs = require("fs");
const tract = require("tractjs");

const arrays = { float32: Float32Array, float64: Float64Array, int8: Int8Array, int32: Int32Array, uint8: Uint8Array };

async function main() {
  const inputs = JSON.parse(fs.readFileSync(0, "utf8"));
  const inputFacts = Object.fromEntries(inputs.map(([type, shape], at) => [at, [type, shape]]));
  const tensors = inputs.map(([type, shape, values]) => new tract.Tensor(arrays[type].from(values), shape));
  const results = [];
  for (const file of process.argv.slice(2)) {
    const model = await tract.load(file, { format: "onnx", inputFacts });
    results.push(Array.from((await model.predict(tensors))[0].data));
  }
  process.stdout.write(JSON.stringify(results), () => process.exit(0));
}

main().catch((error) => {
  console.error(String(error));
  process.exit(1);
});

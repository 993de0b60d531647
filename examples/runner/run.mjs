#!/usr/bin/env node
// A liteconform runner for LiteRT.js, on WebAssembly under Node. docs/adapters.md describes the folder that it is given.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { fileURLToPath } from "node:url";

const require = createRequire(import.meta.url);
const ARRAYS = { float32: Float32Array, int32: Int32Array, uint8: Uint8Array }; // all that LiteRT.js has
const file = (name) => path.join(process.argv[2], name);

function give(name, text) {
  fs.writeFileSync(file(name), text);
  process.exit();
}

const job = JSON.parse(fs.readFileSync(file("job.json")));
if (job.format !== 1) give("unavailable.txt", `this runner reads format 1, not ${job.format}`);

const litert = await import("@litertjs/core").catch((error) => give("unavailable.txt", `run npm install: ${error.message}`));
const home = fileURLToPath(new URL("node_modules/@litertjs/core", import.meta.url));
// It expects a browser. These stand in for a worker's globals, by which it loads its WebAssembly.
globalThis.self = globalThis;
globalThis.navigator ??= {};
globalThis.importScripts = (script) => {
  const factory = new Function("require", "__dirname", `${fs.readFileSync(script, "utf8")}; return ModuleFactory;`);
  globalThis.ModuleFactory = factory(require, path.dirname(script));
};
await litert.loadLiteRt(path.join(home, "wasm"));
const { version } = JSON.parse(fs.readFileSync(path.join(home, "package.json")));
fs.writeFileSync(file("device.txt"), `LiteRT.js ${version} under Node ${process.version}`);

function read(stem) {
  const [dtype, ...shape] = fs.readFileSync(file(`${stem}.txt`), "utf8").trim().split(" ");
  if (!(dtype in ARRAYS)) throw new Error(`LiteRT.js has no tensors of ${dtype}`);
  const bytes = new Uint8Array(fs.readFileSync(file(`${stem}.bin`))); // a copy, which is aligned
  return new litert.Tensor(new ARRAYS[dtype](bytes.buffer), shape.map(Number));
}

function write(stem, tensor) {
  fs.writeFileSync(file(`${stem}.bin`), tensor.toTypedArray());
  fs.writeFileSync(file(`${stem}.txt`), [tensor.type.dtype, ...tensor.type.layout.dimensions].join(" "));
}

try {
  const model = await litert.loadAndCompile(fs.readFileSync(file("model.tflite")), { accelerator: "wasm" });
  for (let run = 0; run < job.runs; run++) {
    const outputs = await model.run(job.inputs.map((_, index) => read(`input_${run}_${index}`)));
    outputs.forEach((tensor, index) => write(`output_${run}_${index}`, tensor));
  }
} catch (error) {
  if (error instanceof WebAssembly.RuntimeError) throw error; // a trap is its crash
  give("refused.txt", error.message ?? String(error));
}

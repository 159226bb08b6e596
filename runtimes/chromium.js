// Opens pages in a headless Chromium that draws in software, and so needs no graphics card.
const { execFileSync } = require("child_process");
const fs = require("fs");
const path = require("path");
const { chromium } = require("playwright-core");

// WebGPU is only for secure origins, and this is one. No server listens there, since every request is answered here.
const ORIGIN = "http://localhost";
const ONNX_RUNTIME = path.dirname(require.resolve("onnxruntime-web"));

function launch() {
  return chromium.launch({
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: [
      "--enable-unsafe-swiftshader",
      "--enable-unsafe-webgpu",
      "--use-angle=swiftshader",
      "--use-webgpu-adapter=swiftshader",
      "--host-resolver-rules=MAP * ~NOTFOUND",
    ],
  });
}

/** Opens the page at `address`. A file is looked for by its name, in the package and then in each of `folders()`. */
async function openPage(browser, address, folders) {
  const page = await browser.newPage();
  await page.route("**/*", (route) => {
    const name = path.basename(new URL(route.request().url()).pathname);
    if (name === "") return route.fulfill({ contentType: "text/html", body: "<!doctype html>" });
    const file = [ONNX_RUNTIME, ...folders()].map((folder) => path.join(folder, name)).find(fs.existsSync);
    return route.fulfill(file ? { path: file, headers: { "cache-control": "no-store" } } : { status: 404 });
  });
  await page.goto(ORIGIN + address);
  return page;
}

module.exports = { launch, openPage };

// Opens the example page, and writes what it shows once it has ended: page.js TARGET FOLDER
// The folder has the page's frame.onnx and frame.json.
const path = require("path");
const { launch, openPage } = require("./chromium.js");

async function main(target, folder) {
  const browser = await launch();
  const folders = [folder, path.join(__dirname, "../examples/browser")];
  const page = await openPage(browser, `/index.html?target=${target}`, () => folders);
  const status = await page.getByText(/^(Done|Failed):/).textContent({ timeout: 120_000 });
  console.log(JSON.stringify({ status, rows: await page.getByRole("listitem").allTextContents() }));
  await browser.close();
}

main(...process.argv.slice(2));

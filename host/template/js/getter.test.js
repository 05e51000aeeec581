import assert from "node:assert/strict";
import test from "node:test";

import { getter } from "./getter.js";

const TOOL = { url: "NAME://example.com/tool", settings: [] };

test("it redirects to the latest version", async ({ mock }) => {
  const fetch = mock.method(globalThis, "fetch", async () => new Response("1.2\n"));
  const { val } = await getter.probe(TOOL);
  assert.deepEqual(fetch.mock.calls[0].arguments, ["https://example.com/tool.latest"]);
  assert.equal(val.to, "http::https://example.com/tool-1.2.tar.gz//*");
});

test("it keeps to a locked version", async () => {
  const { val } = await getter.fetch(TOOL, { id: "1.0" });
  assert.equal(val.to, "http::https://example.com/tool-1.0.tar.gz//*");
});

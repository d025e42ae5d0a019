// The official TypeScript SDK as a line server: a call comes in on stdin, and its result goes out on stdout.
// Usage: node sdk_client.mjs PREFIX COMMAND [ARG...], where PREFIX/node_modules holds the SDK.
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";

const [prefix, command, ...args] = process.argv.slice(2);
const require = createRequire(join(prefix, "package.json"));
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "typescript-sdk", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
// Listing makes the SDK check later results against each tool's output schema.
console.log(JSON.stringify((await client.listTools()).tools.map((tool) => tool.name)));
for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await client.callTool(JSON.parse(line))));
}
await client.close();

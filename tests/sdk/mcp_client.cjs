// The official TypeScript SDK as a client of `toolsieve mcp`. It does what mcp_client.py does.
const { open, readFile } = require("node:fs/promises");
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

async function killWhileReading(pipe, pidFile) {
  // Opening a named pipe waits for its reader, so the server is in mid-call.
  const writer = await open(pipe, "w");
  process.kill(Number(await readFile(pidFile, "utf8")), "SIGKILL");
  await writer.close();
}

async function main() {
  const task = JSON.parse(await readFile(process.argv[2], "utf8"));
  const versionNegotiation = { mode: task.stateless ? "auto" : "legacy" };
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation });
  await client.connect(
    task.url
      ? new StreamableHTTPClientTransport(new URL(task.url))
      : new StdioClientTransport({ command: task.command, args: task.args, env: process.env }),
  );
  const listed = (await client.listTools()).tools.map((tool) => tool.name);
  const results = [];
  for (const step of task.steps) {
    const call = client.callTool({ name: step.tool, arguments: step.arguments }, { timeout: 600_000 });
    if (step.kill) await killWhileReading(...step.kill);
    const result = await call;
    results.push({ failed: Boolean(result.isError), text: result.content.map((block) => block.text).join("") });
  }
  const version = client.getNegotiatedProtocolVersion();
  await client.close();
  console.log("report:", JSON.stringify({ version, listed, results }));
}

main();

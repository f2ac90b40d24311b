// A tool loop with Vercel's AI SDK, in each of the four formats.

const { readFileSync } = require("node:fs");

const { createAnthropic } = require("@ai-sdk/anthropic");
const { createGoogleGenerativeAI } = require("@ai-sdk/google");
const { createOpenAI } = require("@ai-sdk/openai");
const { generateText, jsonSchema, stepCountIs, streamText, tool } = require("ai");

const task = JSON.parse(readFileSync(process.argv[2], "utf8"));
const at = (version) => ({ baseURL: `${task.url}/${version}`, apiKey: "sk-test" });
const MODELS = {
  chat: () => createOpenAI(at("v1")).chat("gpt-5.6"),
  responses: () => createOpenAI(at("v1")).responses("gpt-5.6"),
  anthropic: () => createAnthropic(at("v1"))("claude-opus-5-5"),
  google: () => createGoogleGenerativeAI(at("v1beta"))("gemini-3-pro"),
};

async function main() {
  const calls = [];
  const runnable = ({ name, description, schema }) => {
    const execute = async (input) => {
      calls.push([name, input]);
      return "Status 200, three rows.";
    };
    return [name, tool({ description, inputSchema: jsonSchema(schema), execute })];
  };
  const [format, delivery] = task.variant.split(" ");
  const request = {
    model: MODELS[format](),
    system: "You work for a small firm. Keep it short.",
    prompt: task.question,
    tools: Object.fromEntries(task.tools.map(runnable)),
    stopWhen: stepCountIs(10),
    maxRetries: 0,
    providerOptions: { anthropic: { cacheControl: { type: "ephemeral" } } },
  };
  const result = delivery === "stream" ? streamText(request) : await generateText(request);
  const text = await result.text;
  console.log("report:", JSON.stringify({ calls, text }));
}

main();

//! A bare MCP client on standard I/O, which sees every message, and the server that most tests put behind.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use crate::client::http::PATIENCE;
use crate::rig::gateway::toolsieve;
use crate::suites::agents::bench::Folder;
use crate::suites::sdks::python;

pub const PROBE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sdk/mcp_probe.py");
pub const STATELESS: &str = "2026-07-28";

pub fn probe(env: Value) -> Value {
    json!({"command": python(), "args": ["-BS", PROBE], "env": env})
}

/// `toolsieve mcp` before `servers`, with its state in `folder`. It waits for all, so that nothing depends on load.
pub fn front(folder: &Folder, servers: Value, flags: &[&str]) -> Command {
    let file = folder.write("mcp.json", json!({"mcpServers": servers}).to_string());
    let mut command = toolsieve();
    command.args(["mcp", "--registry", &file]).args(flags).env("TOOLSIEVE_STATE", file.replace("mcp.json", "state"));
    if !flags.contains(&"--start-wait") {
        command.args(["--start-wait", "200"]);
    }
    command.env("TOOLSIEVE_EMBED_WAIT", "200");
    if !flags.contains(&"--model") {
        command.args(["--model", "none"]);
    }
    command
}

pub struct Client {
    pub child: Child,
    lines: Receiver<String>,
    sent: u64,
    /// What each request holds, where there is no session.
    meta: Value,
    /// All that came and was no awaited answer.
    pub others: Vec<Value>,
}

impl Client {
    pub fn open(command: &mut Command, version: &str, capabilities: Value) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let ((sender, lines), output) = (channel(), BufReader::new(child.stdout.take().unwrap()));
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let mut client = Self { child, lines, sent: 0, meta: json!({}), others: Vec::new() };
        let info = json!({"name": "test", "version": "1"});
        if version == STATELESS {
            client.meta = json!({
                "io.modelcontextprotocol/protocolVersion": version,
                "io.modelcontextprotocol/clientInfo": info,
                "io.modelcontextprotocol/clientCapabilities": capabilities,
            });
        } else {
            let hello = json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": info});
            assert_eq!(client.request("initialize", hello)["protocolVersion"], version);
            client.write(json!({"method": "notifications/initialized"}));
        }
        client
    }

    pub fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// Every line of standard output must be a message.
    pub fn read(&mut self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(PATIENCE).expect("a message")).unwrap()
    }

    pub fn send(&mut self, method: &str, mut params: Value) -> u64 {
        for (key, value) in self.meta.as_object().unwrap() {
            params["_meta"][key] = value.clone();
        }
        self.sent += 1;
        self.write(json!({"id": self.sent, "method": method, "params": params}));
        self.sent
    }

    /// The result, or the error.
    pub fn answer_to(&mut self, id: u64) -> Value {
        loop {
            let message = self.read();
            if message["id"] == id && message.get("method").is_none() {
                return message.get("result").unwrap_or(&message["error"]).clone();
            }
            self.others.push(message);
        }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.answer_to(id)
    }

    pub fn find(&mut self, query: &str) -> String {
        text(&self.request("tools/call", json!({"name": "find_tools", "arguments": {"query": query}})))
    }

    pub fn call(&mut self, tool: &str) -> Value {
        self.request("tools/call", call_of(tool))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // It ends with its input, and takes its servers along.
        drop(self.child.stdin.take());
        let _status = self.child.wait();
    }
}

pub fn call_of(tool: &str) -> Value {
    json!({"name": "call_tool", "arguments": {"name": tool}})
}

#[track_caller]
pub fn text(result: &Value) -> String {
    result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {result}")).to_owned()
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part} is not in {text}"));
}

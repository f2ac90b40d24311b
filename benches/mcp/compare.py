"""Finds each case's tools through `toolsieve mcp` and its peers, with a scripted model, and prints a table.

The model searches once with the user's words. For each needed tool whose definition it then lacks, it asks by the
exact name, which flatters everyone. mcp-compressor has no search: its model is taken to pick the right names
from the list.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tiktoken

Json = dict[str, Any]

HERE = Path(__file__).parent
CALLS = 20


@dataclass
class Case:
    request: str
    needed: list[str]


@dataclass
class Subject:
    name: str
    command: list[str]
    # The ends of its tools' names.
    search: str | None = None
    look_up: tuple[str, str] | None = None
    call: tuple[str, str, str] | None = None


class Session:
    def __init__(self, command: list[str]) -> None:
        quiet = {**os.environ, "FASTMCP_CHECK_FOR_UPDATES": "off", "OTEL_SDK_DISABLED": "true"}
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=quiet)
        self.sent = 0
        client = {"name": "benchmark", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.write({"method": "notifications/initialized"})
        self.tools: list[Json] = self.request("tools/list", {})["tools"]

    def write(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, params: Json) -> Json:
        assert self.process.stdout
        self.sent += 1
        self.write({"id": self.sent, "method": method, "params": params})
        while (message := json.loads(self.process.stdout.readline())).get("id") != self.sent:
            pass
        return dict(message["result"])

    def call(self, ending: str, arguments: Json) -> tuple[str, float]:
        """The result's text, and the milliseconds that it took."""
        name = next(tool["name"] for tool in self.tools if tool["name"].endswith(ending))
        start = time.perf_counter()
        result = self.request("tools/call", {"name": name, "arguments": arguments})
        return "".join(block["text"] for block in result["content"]), 1000 * (time.perf_counter() - start)

    def close(self) -> None:
        self.process.communicate()


def tokens(text: str) -> int:
    return len(tiktoken.get_encoding("o200k_base").encode(text, disallowed_special=()))


def defined(text: str) -> list[str]:
    """The tools whose whole definitions a search returned."""
    if text.startswith("["):
        return [tool["name"] for tool in json.loads(text)]
    return [json.loads(line)["name"] for line in text.splitlines() if line.startswith('{"name"')]


def read_cases(suite: Path) -> list[Case]:
    """Those that are one message, and need a tool."""
    rows = [json.loads(line) for line in (suite / "cases.jsonl").read_text().splitlines() if line.strip()]
    return [
        Case(row["messages"][0]["content"], row["expected"])
        for row in rows
        if len(row["messages"]) == 1 and row["expected"]
    ]


def measure(subject: Subject, cases: list[Case], plain_tool: str) -> list[str]:
    session = Session(subject.command)
    shown = [{key: tool.get(key) for key in ("name", "description", "inputSchema")} for tool in session.tools]
    listed = tokens(json.dumps(shown, separators=(",", ":"), ensure_ascii=False))
    hits, mentions, totals, look_ups, searches = [], [], [], [], []
    for case in cases:
        total, missing, steps = listed, case.needed, 0
        if subject.search:
            text, milliseconds = session.call(subject.search, {"query": case.request})
            searches.append(milliseconds)
            missing = [name for name in case.needed if name not in defined(text)]
            hits.append(not missing)
            mentions.append(all(f"\n{name}(" in text for name in missing))
            total, steps = total + tokens(text), 1
        if subject.look_up:
            tool, key = subject.look_up
            total += sum(tokens(session.call(tool, {key: name})[0]) for name in missing)
            steps += len(missing)
        totals.append(total)
        look_ups.append(steps)
    tool, arguments = plain_tool, {}
    if subject.call:
        tool, arguments = subject.call[0], {subject.call[1]: plain_tool, subject.call[2]: {}}
    calls = [session.call(tool, arguments) for _ in range(CALLS)]
    assert all(text == "ok" for text, _ in calls), calls[0]
    session.close()
    shares = [f"{statistics.mean(found):.0%}" if found else "" for found in (hits, mentions)]
    times = [f"{statistics.median(each):.1f}" if each else "" for each in (searches, [took for _, took in calls])]
    return [
        subject.name,
        f"{listed:,}",
        *shares,
        f"{statistics.mean(look_ups):.2f}",
        f"{statistics.mean(totals):,.0f}",
        *times,
    ]


def subjects(toolsieve: str, backend: list[str], scratch: Path) -> list[Subject]:
    file = scratch / "mcp.json"
    file.write_text(json.dumps({"mcpServers": {"suite": {"command": backend[0], "args": backend[1:]}}}))
    ours = [toolsieve, "mcp", "--registry", str(file), "--state", str(scratch), "--embed-wait", "600"]
    fastmcp = [sys.executable, "-B", str(HERE / "fastmcp_search.py"), str(file)]
    compressor = str(Path(sys.executable).with_name("mcp-compressor"))
    call, invoke = ("call_tool", "name", "arguments"), ("invoke_tool", "tool_name", "tool_input")
    return [
        Subject("No proxy", backend),
        Subject("toolsieve", ours, "find_tools", ("find_tools", "query"), call),
        Subject("FastMCP, BM25", fastmcp, "search_tools", ("search_tools", "query"), call),
        *[
            Subject(
                f"mcp-compressor, {level}",
                [compressor, "-c", level, "--", *backend],
                None,
                ("get_tool_schema", "tool_name"),
                invoke,
            )
            for level in ("medium", "high")
        ],
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("toolsieve")
    parser.add_argument("suites", nargs="+", type=Path, help="folders with tools.json and cases.jsonl")
    options = parser.parse_args()
    for suite in options.suites:
        cases, tools = read_cases(suite), [tool["function"] for tool in json.loads((suite / "tools.json").read_text())]
        plain_tool = next(tool["name"] for tool in tools if not tool.get("parameters", {}).get("required"))
        backend = [sys.executable, "-B", str(HERE / "catalog_server.py"), str((suite / "tools.json").resolve())]
        print(f"\n{suite.name}: {len(tools)} tools, {len(cases)} requests\n")
        print("| | List | Defined | Shown | Look-ups | Until the call | Search, ms | Call, ms |\n" + "|---" * 8 + "|")
        with tempfile.TemporaryDirectory() as scratch:
            for subject in subjects(options.toolsieve, backend, Path(scratch)):
                print("|", " | ".join(measure(subject, cases, plain_tool)), "|", flush=True)


main()

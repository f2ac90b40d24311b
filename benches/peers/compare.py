"""Prints how often toolsieve, ratel and Paritok pick every needed tool, at 5, 10 and 15 tools.

The peers rank by one text. Each is tried with the user's last message and with the last three
messages, and the better figure counts. As for toolsieve, tools already called are free.
"""

import argparse
import asyncio
import json
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any

from huggingface_hub import snapshot_download
from paritok.tool_topk import TopKToolSelector
from ratel_ai import ExecutableTool, ToolCatalog

COUNTS = (5, 10, 15)
DEPTH = 40
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MODEL_FILES = ["config.json", "tokenizer.json", "model.safetensors", "1_Pooling/*"]

Json = dict[str, Any]
Ranker = Callable[[str], list[str]]


def ratel(tools: list[Json]) -> Ranker:
    folder = snapshot_download(MODEL, allow_patterns=MODEL_FILES)
    catalog = ToolCatalog(method="hybrid", embedding={"local": folder})
    entries = [
        ExecutableTool(
            id=tool["name"],
            name=tool["name"],
            description=tool.get("description", ""),
            input_schema=tool.get("parameters", {}),
            execute=lambda _: None,
        )
        for tool in tools
    ]

    async def register() -> None:
        await catalog.register(entries)

    asyncio.run(register())
    return lambda text: [hit.tool_id for hit in asyncio.run(catalog.search_async(text, DEPTH))]


def paritok(tools: list[Json]) -> Ranker:
    selector = TopKToolSelector()
    return lambda text: list(selector.select(text, tools, DEPTH))


def finds(rank: Ranker, case: Json, messages: int, count: int) -> bool:
    history = case["messages"]
    spoken = [
        message["content"] for message in history if message["role"] in ("user", "assistant") and message.get("content")
    ]
    called = {call["function"]["name"] for message in history for call in message.get("tool_calls") or []}
    fresh = [name for name in rank("\n".join(spoken[-messages:])) if name not in called]
    return set(case["expected"]) <= called.union(fresh[:count])


def measure_peer(peer: Callable[[list[Json]], Ranker], suite: Path) -> list[float]:
    tools = json.loads((suite / "tools.json").read_bytes())
    lines = (suite / "cases.jsonl").read_bytes().splitlines()
    cases = [case for case in map(json.loads, lines) if case["expected"]]
    rank = cache(peer([tool["function"] for tool in tools]))
    return [
        max(100 * mean(finds(rank, case, messages, count) for case in cases) for messages in (1, 3)) for count in COUNTS
    ]


def measure_toolsieve(binary: str, suite: Path) -> list[float]:
    command = [binary, "eval", str(suite), "--json", "--no-baselines"]
    command += ["--conversations=0", "--misses=0"]
    reports = (subprocess.check_output([*command, f"--max-tools={count}"]) for count in COUNTS)
    return [json.loads(report)["found"]["percent"] for report in reports]


def main() -> None:
    measures: dict[str, Callable[[Path], list[float]]] = {
        "toolsieve": lambda suite: measure_toolsieve(arguments.binary, suite),
        "ratel": lambda suite: measure_peer(ratel, suite),
        "Paritok": lambda suite: measure_peer(paritok, suite),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a built toolsieve")
    parser.add_argument("suites", type=Path, help="a suite in the Chat format, or a folder of them")
    parser.add_argument("--only", action="append", choices=measures)
    arguments = parser.parse_args()
    suites = sorted(path.parent for path in arguments.suites.rglob("cases.jsonl"))
    if not suites:
        parser.error(f"{arguments.suites} holds no suite")

    found: dict[str, list[list[float]]] = {}
    for name in arguments.only or measures:
        for suite in suites:
            found.setdefault(name, []).append(measures[name](suite))
            print(name, suite.name, found[name][-1], file=sys.stderr)

    print("| Tools | Router |", " | ".join(suite.name for suite in suites), "| Mean |")
    print("|---" * (len(suites) + 3) + "|")
    for at, count in enumerate(COUNTS):
        for name, figures in found.items():
            row = [figure[at] for figure in figures]
            cells = " | ".join(f"{value:.1f}" for value in [*row, mean(row)])
            print(f"| {count} | {name} | {cells} |")


if __name__ == "__main__":
    main()

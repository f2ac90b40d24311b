"""The task that a Rust test hands to a script, and the report that it gets back."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

API_KEY = "sk-test"
INSTRUCTIONS = "You work for a small firm. Keep it short."


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass
class Task:
    url: str
    variant: str
    question: str
    tools: list[Tool]
    calls: list[tuple[str, object]] = field(default_factory=list)

    @classmethod
    def from_command_line(cls) -> "Task":
        given = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
        tools = [Tool(**tool) for tool in given["tools"]]
        return cls(given["url"], given["variant"], given["question"], tools)

    @property
    def streams(self) -> bool:
        return "stream" in self.variant

    def run_tool(self, name: str, arguments: object) -> str:
        """Records the call, so that the test can compare it with the model's."""
        self.calls.append((name, arguments))
        return "Status 200, three rows."

    def report(self, text: str | None) -> None:
        print("report:", json.dumps({"calls": self.calls, "text": text}), flush=True)

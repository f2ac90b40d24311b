"""Starts llama.cpp with the model in WORK, and runs `toolsieve eval --live` on a hundred tools by every route."""

import argparse
import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "scripts" / "llama"))
from loopback import free_port, running

TOOLS = 100
ROUTES = "direct,auto,use-tool"
# The routes take turns after so many cases, so that a run which is cut short has pairs to show.
ROUND = 5
# Left alone, the model seldom makes a call by any route, and `tool_choice` lets it talk first. So the token
# `<tool_call>` is favoured. Which tool follows, and with what arguments, stays the model's own choice.
# With twice this bias, the token turns up inside arguments.
FORCE_A_CALL = ["--logit-bias", "128015+8"]

# The model writes prose if its template is reworded, so these only make it fit for a server.
TEMPLATE_EDITS = {
    "(tool | string)": "(tool.function | tojson)",
    "set enable_thinking = true": "set enable_thinking = false",
    # Midnight would end the prompt cache.
    'strftime_now("%d %B %Y")': '"15 June 2026"',
    # It leaves the model's earlier calls out. Shown only the first, the server allows one call to an answer.
    # With a line break after the tag, the server would take a call that has none for text.
    '{{- content.lstrip("\\n") + "<|im_end|>\\n" -}}': (
        '{{- content.lstrip("\\n") -}}{%- for call in (message.tool_calls or [])[:1] -%}'
        """{{- '<tool_call>{"name": "' + call.function.name + '", "arguments": ' -}}"""
        """{{- (call.function.arguments | tojson) + '}</tool_call>' -}}"""
        '{%- endfor -%}{{- "<|im_end|>\\n" -}}'
    ),
}


def write_template(work: Path) -> Path:
    template = (work / "download" / "chat_template.jinja").read_text(encoding="utf-8")
    for old, new in TEMPLATE_EDITS.items():
        if old not in template:
            sys.exit(f"the model's template has changed, and no longer holds {old}")
        template = template.replace(old, new)
    path = work / "template.jinja"
    path.write_text(template, encoding="utf-8")
    return path


def write_suite(source: Path, folder: Path) -> int:
    """Keeps the first tools of `source`, and the lone requests for those in a fixed random order. Counts these."""
    listed = json.loads((source / "tools.json").read_bytes())
    tools = (listed if isinstance(listed, list) else listed["tools"])[:TOOLS]
    names = {tool.get("function", tool)["name"] for tool in tools}
    cases = [json.loads(line) for line in (source / "cases.jsonl").read_bytes().splitlines()]
    cases = [case for case in cases if case["expected"] and names.issuperset(case["expected"])]
    cases = [case for case in cases if isinstance(case["messages"], str) or len(case["messages"]) == 1]
    random.Random(0).shuffle(cases)
    folder.mkdir(exist_ok=True)
    (folder / "tools.json").write_text(json.dumps(tools))
    (folder / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    return len(cases)


@contextmanager
def model_server(program: str, work: Path, is_forced: bool) -> Iterator[str]:
    port = free_port()
    command = [program, "--model", str(work / "small.gguf"), "--host", "127.0.0.1", "--port", str(port), "--offline"]
    command += ["--jinja", "--chat-template-file", str(write_template(work)), "--reasoning", "off", "--temp", "0"]
    command += ["--ctx-size", "16384", "--parallel", "1", "--flash-attn", "off"]
    command += FORCE_A_CALL if is_forced else []
    with running(command, f"http://127.0.0.1:{port}/health", work / "server.log"):
        yield f"http://127.0.0.1:{port}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to `toolsieve eval`.")
    parser.add_argument("work", type=Path)
    parser.add_argument("llama_server")
    parser.add_argument("toolsieve")
    parser.add_argument("--suite", default="workplace", help="of those in benches/; try ideas on `suite`")
    parser.add_argument("--routes", default=ROUTES)
    parser.add_argument("--cases", type=int, default=sys.maxsize, help="stop after so many")
    parser.add_argument("--hours", type=float, default=4, help="begin no round after so long")
    parser.add_argument("--unforced", action="store_true", help="let the model choose whether to call a tool at all")
    parser.add_argument("--journal", help="in WORK; take a new one for other settings")
    args, others = parser.parse_known_args()

    journal = args.journal or ("unforced.jsonl" if args.unforced else "journal.jsonl")
    suite = args.work / args.suite
    cases = min(args.cases, write_suite(Path(__file__).parents[1] / args.suite, suite))
    deadline = time.monotonic() + 3600 * args.hours
    with model_server(args.llama_server, args.work, not args.unforced) as server:
        command = [args.toolsieve, "eval", str(suite), "--live", "--yes", "--routes", args.routes, *others]
        command += ["--upstream", server, "--llm", "smollm3", "--max-tokens", "80"]
        command += ["--journal", str(args.work / journal)]
        for limit in [*range(ROUND, cases, ROUND), cases]:
            subprocess.run([*command, "--limit", str(limit)], check=True)
            if time.monotonic() > deadline:
                break


if __name__ == "__main__":
    main()

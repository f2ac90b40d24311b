"""Uses a real model as the LLM fallback, and runs `toolsieve eval --live` on a dozen tools."""

import json
import subprocess
import tempfile
from pathlib import Path

# Each tool's description and parameter, and a request that needs it.
TOOLS = {
    "get_weather": ("The weather in a city.", "city", "Get the weather of Lisbon."),
    "get_time": ("The time in a city.", "city", "What time is it in Osaka?"),
    "get_stock_price": ("A share's price.", "company", "Get the stock price of Acme."),
    "track_parcel": ("Where a parcel is.", "number", "Track parcel 1Z84402."),
    "read_file": ("Reads a text file.", "path", "Read the file notes.txt."),
    "play_song": ("Plays a song.", "title", "Play the song Greensleeves."),
    "find_recipe": ("Finds a recipe.", "dish", "How do I cook risotto?"),
    "set_alarm": ("Sets an alarm.", "time", "Wake me at 6:30."),
    "delete_file": ("Deletes a file.", "path", None),
    "search_web": ("Searches the web.", "query", None),
    "send_mail": ("Sends an e-mail.", "text", None),
    "call_taxi": ("Calls a taxi.", "address", None),
}
ROUTER = ["--max-tools", "3"]


def write_suite(folder: Path) -> None:
    tools, cases = [], []
    for name, (description, parameter, request) in TOOLS.items():
        properties = {parameter: {"type": "string"}}
        schema = {"type": "object", "properties": properties, "required": [parameter]}
        tools.append({"name": name, "description": description, "inputSchema": schema})
        if request:
            cases.append(json.dumps({"messages": request, "expected": [name]}))
    (folder / "tools.json").write_text(json.dumps(tools))
    (folder / "cases.jsonl").write_text("\n".join(cases))


def ask_chooser(toolsieve: str, server: str, folder: Path) -> bool:
    """Whether names were read from the answer. So small a model seldom gives the right ones."""
    request = "Wake me at 6:30."
    print(f"\nThe LLM fallback, alone: {request!r}", flush=True)
    command = [toolsieve, "route", request, "--tools", str(folder / "tools.json")]
    command += ["--model", "none", "--chooser-url", server, *ROUTER]
    command += ["--chooser-model", "smollm2", "--chooser-timeout", "300"]
    picks = subprocess.check_output(command, text=True)
    print(picks, flush=True)
    return "chosen by the LLM" in picks


def evaluate(toolsieve: str, server: str, folder: Path) -> bool:
    command = [toolsieve, "eval", str(folder), "--live", "--use-tool", "--yes", *ROUTER]
    command += ["--upstream", server, "--llm", "smollm2", "--max-tokens", "48"]
    return subprocess.call(command) == 0


def run(toolsieve: str, server: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        write_suite(Path(folder))
        steps = [step(toolsieve, server, Path(folder)) for step in (ask_chooser, evaluate)]
    return all(steps)

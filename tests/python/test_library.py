"""`Gateway`, `Selector` and `simplify`."""

import copy
import json
import socket
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai
import pytest
from google.genai import types
from provider import WANTED, Provider
from workload import CHAT, DECLARATIONS, KEY, MESSAGES, QUESTION, RESPONSES, ROOT, assert_rerouted, chat, run

from toolsieve_gateway import Gateway, ModelError, Selector, SettingError, ToolsError, ToolsieveError, simplify


def test_a_gateway_serves_whoever_has_its_url_and_nobody_else(provider: Provider, tmp_path: Path) -> None:
    with Gateway(provider.url, usage_log=tmp_path) as gateway:
        assert_rerouted(provider, chat(openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=KEY)))
        address = urlsplit(gateway.url)
        for path in ("", "/guess", address.path[:-1], f"{address.path}x"):
            assert httpx2.post(f"http://{address.netloc}{path}/v1/chat/completions", json={}).status_code == 403
        assert provider.requests == []
    gateway.close()
    with pytest.raises(ToolsieveError, match="closed"):
        _ = gateway.url
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection((address.hostname, address.port))
    assert "1 request" in run(["toolsieve", "report", "--usage-log", str(tmp_path)]).stdout


def test_a_gateway_that_cannot_start_says_why(provider: Provider) -> None:
    with pytest.raises(SettingError, match="upstream"):
        Gateway()
    with pytest.raises(SettingError, match="starts with http"):
        Gateway("api.openai.com")
    with pytest.raises(ModelError, match="unknown model `klingon`"):
        Gateway(provider.url, model="klingon")


GEMINI_TOOLS = [types.Tool(function_declarations=DECLARATIONS)]


@pytest.mark.parametrize(
    "tools", [CHAT["tools"], RESPONSES["tools"], MESSAGES, GEMINI_TOOLS, ROOT / "examples/tools.json"]
)
def test_a_selector_reads_tools_in_any_shape(tools: Any) -> None:
    selection = Selector(tools).select(QUESTION)
    assert "get_forecast" in selection
    assert WANTED not in selection
    assert all(pick.reason and 0 <= pick.confidence <= 1 for pick in selection.picks)


def test_a_selectors_settings_and_lookups() -> None:
    selector = Selector(CHAT["tools"], model="none", pin="dim_*", max_tools=2)
    selection = selector.select("And for Oslo? \ud83d", earlier=["What is the weather forecast?"])
    assert WANTED in selection
    assert len(selection.names) <= 3
    assert any(name.startswith("get_forecast") for name in selection.names)
    assert selector.find("dim_light") == [WANTED]
    with pytest.raises(SettingError, match="`max_tools` is -1"):
        Selector(CHAT["tools"], max_tools=-1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_simplify_keeps_the_shape_and_its_input(tmp_path: Path, encoding: str) -> None:
    def tools(**city: str) -> Any:
        schema = {"type": "object", "properties": {"city": {"type": "string", **city}}}
        return {"tools": [{"name": "weather", "description": "天气", "inputSchema": schema}]}

    given = tools(title="City")
    before = copy.deepcopy(given)
    file = tmp_path / "tools.json"
    file.write_text(json.dumps(given, indent=2, ensure_ascii=False), encoding=encoding, newline="\r\n")
    assert simplify(given) == simplify(file) == simplify(str(file)) == tools()
    assert given == before


@pytest.mark.parametrize(
    ("tools", "complaint"),
    [
        ([], "no tools found"),
        (CHAT["tools"][:1] * 2, "two tools are named"),
        ([print], "not JSON"),
        ("absent.json", "cannot read absent.json"),
        (ROOT / "README.md", "README.md: not valid JSON.*line 1"),
    ],
)
def test_unreadable_tools_are_refused(tools: Any, complaint: str) -> None:
    for function in (simplify, Selector):
        with pytest.raises(ToolsError, match=complaint):
            function(tools)

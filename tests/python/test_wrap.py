"""`wrap` with the real SDKs."""

import asyncio
import gc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import anthropic
import httpx
import openai
import pytest
from google import genai
from provider import DONE, WANTED, Provider
from workload import CHAT, GEMINI, KEY, MESSAGES, RESPONSES, assert_rerouted, assert_untouched, chat, generate, message

from toolsieve_gateway import SettingError, UnsupportedClientError, UntrimmedWarning, wrap


def gemini_client(url: str, **options: Any) -> genai.Client:
    return genai.Client(api_key=KEY, http_options={"base_url": url, **options})


SYNC: dict[str, tuple[Callable[[str], Any], Callable[[Any], str]]] = {
    "openai": (lambda url: openai.OpenAI(base_url=f"{url}/v1", api_key=KEY), chat),
    "openai on httpx": (lambda url: openai.OpenAI(base_url=url, api_key=KEY, http_client=httpx.Client()), chat),
    "azure": (lambda url: openai.AzureOpenAI(azure_endpoint=url, api_key=KEY, api_version="2024-10-21"), chat),
    "anthropic": (lambda url: anthropic.Anthropic(base_url=url, api_key=KEY), message),
    "foundry": (lambda url: anthropic.AnthropicFoundry(base_url=f"{url}/anthropic", api_key=KEY), message),
    "gemini": (gemini_client, generate),
    "vertex": (lambda url: genai.Client(vertexai=True, api_key=KEY, http_options={"base_url": url}), generate),
}


@pytest.mark.parametrize("kind", SYNC)
def test_a_wrapped_client_trims_and_reroutes_and_the_original_does_not(provider: Provider, kind: str) -> None:
    make, ask = SYNC[kind]
    original = make(provider.url)
    assert_untouched(provider, ask(original))
    with wrap(original) as client:
        assert type(client) is type(original)
        text = ask(client)
        assert KEY in str(provider.requests[0].headers)
        assert_rerouted(provider, text)
        if hasattr(client, "with_options"):
            assert_rerouted(provider, ask(client.with_options(timeout=100)))
    del client
    gc.collect()
    assert_untouched(provider, ask(original))


def test_streams(provider: Provider) -> None:
    client = wrap(openai.OpenAI(base_url=provider.url, api_key=KEY))
    with client.chat.completions.stream(**CHAT) as stream:
        assert_rerouted(provider, stream.get_final_completion().choices[0].message.content)
    with client.responses.stream(**RESPONSES) as stream:
        assert_rerouted(provider, stream.get_final_response().output_text)
    with wrap(anthropic.Anthropic(base_url=provider.url, api_key=KEY)).messages.stream(**MESSAGES) as stream:
        assert_rerouted(provider, stream.get_final_text())
    chunks = wrap(gemini_client(provider.url)).models.generate_content_stream(**GEMINI)
    assert_rerouted(provider, "".join(chunk.text or "" for chunk in chunks))


def test_async_clients(provider: Provider) -> None:
    async def ask() -> None:
        async with wrap(openai.AsyncOpenAI(base_url=provider.url, api_key=KEY)) as client:
            assert_rerouted(provider, (await client.responses.create(**RESPONSES)).output_text)
            chunks = await client.chat.completions.create(**CHAT, stream=True)
            assert_rerouted(provider, "".join([chunk.choices[0].delta.content or "" async for chunk in chunks]))
        async with wrap(anthropic.AsyncAnthropic(base_url=provider.url, api_key=KEY)) as client:
            assert_rerouted(provider, (await client.messages.create(**MESSAGES)).content[0].text)
            async with client.messages.stream(**MESSAGES) as stream:
                assert_rerouted(provider, await stream.get_final_text())

    asyncio.run(ask())


def test_async_gemini_in_two_event_loops_although_aiohttp_is_installed(provider: Provider) -> None:
    original = gemini_client(provider.url)
    assert original._api_client._use_aiohttp()

    async def ask(models: Any) -> None:
        assert_rerouted(provider, (await models.generate_content(**GEMINI)).text)
        chunks = await models.generate_content_stream(**GEMINI)
        assert_rerouted(provider, "".join([chunk.text or "" async for chunk in chunks]))
        assert list(await models.list()) == []
        provider.requests.clear()

    client = wrap(original)
    for models in (client.aio.models, client.aio.models, wrap(original.aio).models):
        asyncio.run(ask(models))


def test_threads_share_a_client(provider: Provider) -> None:
    client = wrap(openai.OpenAI(base_url=provider.url, api_key=KEY))
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(chat, [client] * 16)) == [DONE] * 16
    assert all("need_tool" in request.declared for request in provider.requests)


def test_a_stream_is_live_and_outlives_its_unnamed_client(provider: Provider) -> None:
    provider.flowing.clear()
    chunks = wrap(gemini_client(provider.url)).models.generate_content_stream(**GEMINI)
    gc.collect()
    text = ""
    while not text:
        text = next(chunks).text or ""
    gc.collect()
    provider.flowing.set()
    assert_rerouted(provider, text + "".join(chunk.text or "" for chunk in chunks))


def test_options_hooks_and_middleware_survive(provider: Provider) -> None:
    seen: list[str] = []

    def middleware(request: Any, call_next: Any) -> Any:
        seen.append("middleware")
        return call_next(request)

    http = anthropic.DefaultHttpxClient(event_hooks={"response": [lambda response: seen.append(str(response.url))]})
    options = {"default_headers": {"x-team": "blue"}, "default_query": {"region": "eu"}, "max_retries": 7}
    client = wrap(
        anthropic.Anthropic(base_url=provider.url, api_key=KEY, http_client=http, middleware=[middleware], **options)
    )
    text = message(client)
    assert all(sent.headers["x-team"] == "blue" and sent.target.endswith("?region=eu") for sent in provider.requests)
    assert_rerouted(provider, text)
    assert (seen, client.max_retries) == (["middleware", f"{provider.url}/v1/messages?region=eu"], 7)


def test_a_copy_with_another_address_goes_there(provider: Provider) -> None:
    client = wrap(wrap(openai.OpenAI(base_url=provider.url, api_key=KEY)))
    with Provider() as other:
        assert_rerouted(other, chat(client.with_options(base_url=other.url)))
    assert client.models.list().data == []
    assert [request.target for request in provider.requests] == ["/models"]


def test_claude_in_the_clouds_is_trimmed(provider: Provider) -> None:
    bedrock = anthropic.AnthropicBedrock(base_url=provider.url, api_key=KEY, aws_region="eu-west-1")
    vertex = anthropic.AnthropicVertex(base_url=provider.url, region="r", project_id="p", access_token=KEY)
    for original in (bedrock, vertex):
        assert_rerouted(provider, message(wrap(original)))


def test_a_signed_request_goes_out_whole_with_a_warning(provider: Provider) -> None:
    signature = {"Authorization": "AWS4-HMAC-SHA256 Signature=0"}
    original = anthropic.Anthropic(base_url=provider.url, api_key=KEY, default_headers=signature)
    client = wrap(original)
    for copy in (client, client.with_options(timeout=100)):
        with pytest.warns(UntrimmedWarning, match="sent all tools"):
            assert_untouched(provider, message(copy))


def test_keywords_outrank_variables_and_the_file(
    provider: Provider, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    config = tmp_path / "toolsieve.toml"
    config.write_text(f'pin = ["{WANTED}"]\nmax-tools = 40\n')
    with Provider() as stranger:
        for name, value in {
            "MAX_TOOLS": "30",
            "LEARN": "1",
            "CLIENT_KEY": "k",
            "OPENAI_UPSTREAM": stranger.url,
            "ROUTE": f"*={stranger.url}",
        }.items():
            monkeypatch.setenv(f"TOOLSIEVE_{name}", value)
        original = openai.OpenAI(base_url=provider.url, api_key=KEY)
        assert chat(wrap(original, config=config, max_tools=2, model="none", learn=False, token_budget=None)) == DONE
        assert stranger.requests == []
    (request,) = provider.requests
    assert WANTED in request.declared
    assert len(request.declared) <= 5


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"max_tool": 3}, "`max_tool` is no setting; did you mean `max_tools`"),
        ({"max_tools": 0}, "`max_tools` has an invalid value"),
        ({"mode": "fast"}, "per-turn"),
        ({"mode": ["auto", "off"]}, "`mode` takes one value"),
        ({"pin": {"a": 1}}, "`pin` cannot be of type dict"),
        ({"registry": "absent.toml"}, "absent.toml"),
        ({"upstream": "http://127.0.0.1:1"}, "takes the address and the key from the client"),
        ({"listen": 8787}, "toolsieve serve"),
    ],
)
def test_a_wrong_setting_is_named(provider: Provider, settings: dict[str, Any], complaint: str) -> None:
    with pytest.raises(SettingError, match=complaint):
        wrap(openai.OpenAI(base_url=provider.url, api_key=KEY), **settings)


@pytest.mark.parametrize("stranger", [None, "sk-key", openai, openai.OpenAI])
def test_what_is_no_client_is_refused(stranger: object) -> None:
    with pytest.raises(UnsupportedClientError, match="takes a client of openai"):
        wrap(stranger)

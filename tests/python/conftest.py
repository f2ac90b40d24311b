"""Tests of the installed wheel; `scripts/test-python` runs them."""

import os
from collections.abc import Iterator

import pytest
from provider import Provider

pytest.register_assert_rewrite("workload")


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory: pytest.TempPathFactory) -> None:
    """None of the caller's settings count. Only the cache is shared, for the model's sake."""
    for name in list(os.environ):
        is_setting = name.startswith(("TOOLSIEVE_", "OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "AWS_", "OTEL_"))
        if is_setting and name != "TOOLSIEVE_CACHE":
            del os.environ[name]
    os.environ["TOOLSIEVE_STATE"] = str(tmp_path_factory.mktemp("state"))
    # Picks must depend neither on the machine's load nor on what earlier tests left in a cache.
    os.environ.update(TOOLSIEVE_EMBED_WAIT="200", TOOLSIEVE_MODE="per-turn")
    os.environ.update(no_proxy="127.0.0.1", AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true")


@pytest.fixture(scope="session")
def one_provider() -> Iterator[Provider]:
    with Provider() as provider:
        yield provider


@pytest.fixture
def provider(one_provider: Provider) -> Iterator[Provider]:
    """The same for all tests, so that they share a gateway too."""
    one_provider.requests.clear()
    yield one_provider
    one_provider.flowing.set()

"""The commands and settings of the container's files, run outside a container with the wheel's command."""

import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import openai
import pytest
import yaml
from provider import DONE, PATIENCE, WANTED_DESCRIPTION, Provider
from workload import CHAT, KEY, ROOT, TURN, assert_rerouted, chat, run

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
CLIENT_KEY = "team-secret"
VALKEY_PASSWORD = "valkey-secret"


def instruction(name: str) -> list[str]:
    return json.loads(re.findall(rf"(?m)^{name} .*?(\[.*\])$", DOCKERFILE)[-1])


def image_variables() -> dict[str, str]:
    return dict(pair.split("=") for line in re.findall(r"(?m)^ENV (.*)", DOCKERFILE) for pair in line.split())


def compose() -> tuple[dict[str, str], list[str], int]:
    """The gateway's variables, Valkey's arguments, and the number of replicas."""
    text = (ROOT / "deploy/compose.yaml").read_text()
    given = {"TOOLSIEVE_UPSTREAM": "UPSTREAM", "TOOLSIEVE_CLIENT_KEY": CLIENT_KEY, "VALKEY_PASSWORD": VALKEY_PASSWORD}
    services = yaml.safe_load(re.sub(r"\$\{(\w+):[^}]*\}", lambda found: given[found[1]], text))["services"]
    gateway = services["toolsieve"]
    return gateway["environment"], services["valkey"]["command"], gateway["deploy"]["replicas"]


def kubernetes() -> tuple[dict[str, str], list[str], int]:
    text = (ROOT / "deploy/kubernetes.yaml").read_text().replace("$(VALKEY_PASSWORD)", VALKEY_PASSWORD)
    objects = {(one["kind"], one["metadata"]["name"]): one["spec"] for one in yaml.safe_load_all(text)}
    deployment = objects["Deployment", "toolsieve"]
    (gateway,) = deployment["template"]["spec"]["containers"]
    (valkey,) = objects["StatefulSet", "valkey"]["template"]["spec"]["containers"]
    secrets = {"client-key": CLIENT_KEY, "valkey-password": VALKEY_PASSWORD}

    def value(variable: Any) -> str:
        return variable.get("value") or secrets[variable["valueFrom"]["secretKeyRef"]["key"]]

    assert instruction("HEALTHCHECK")[-1].endswith(gateway["readinessProbe"]["httpGet"]["path"])
    return {variable["name"]: value(variable) for variable in gateway["env"]}, valkey["args"], deployment["replicas"]


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@contextmanager
def started(command: list[str], ready: str, folder: Path, variables: dict[str, str]) -> Iterator[str]:
    """Gives the line of its log that holds `ready`, and expects a clean end after SIGTERM."""
    log = folder / f"{time.monotonic_ns()}.log"
    with log.open("w") as sink:
        process = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=sink, stderr=sink)
    try:
        deadline = time.monotonic() + PATIENCE
        while not (lines := re.findall(rf".*{ready}.*\n", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)
        assert "is no setting" not in log.read_text()
        yield lines[0]
        process.terminate()
        assert process.wait(PATIENCE) == 0
    finally:
        process.kill()


@pytest.mark.parametrize("read", [compose, kubernetes])
def test_two_replicas_share_a_conversation_through_valkey(provider: Provider, tmp_path: Path, read: Any) -> None:
    variables, valkey, count = read()
    variables = image_variables() | variables
    port = free_port()
    assert "toolsieve model pull" in DOCKERFILE
    here = {
        "TOOLSIEVE_MODEL": run(["toolsieve", "model", "pull"]).stdout.strip(),
        "TOOLSIEVE_UPSTREAM": provider.url,
        "TOOLSIEVE_LISTEN": "127.0.0.1:0",
        "TOOLSIEVE_STATE": variables["TOOLSIEVE_STATE"].replace("valkey:6379", f"127.0.0.1:{port}"),
    }
    assert here.keys() <= variables.keys()
    variables = {name: value.replace("/var/lib/toolsieve", str(tmp_path)) for name, value in variables.items()}
    # The mode that keeps conversations in the ledger, made to trim whatever the prices say.
    variables |= here | {"TOOLSIEVE_MODE": "auto", "TOOLSIEVE_NATIVE_PREMIUM": "0", "TOOLSIEVE_WAIT_PRICE": "0"}

    with ExitStack() as stack:
        stack.enter_context(started([*valkey, "--bind", "127.0.0.1", "--port", port], "Ready to accept", tmp_path, {}))
        clients = []
        for _ in range(count):
            command = instruction("ENTRYPOINT") + instruction("CMD")
            line = stack.enter_context(started(command, "listening on", tmp_path, variables))
            (address,) = re.findall(r"127\.0\.0\.1:\d+", line)
            run([word.replace("127.0.0.1:8787", address) for word in instruction("HEALTHCHECK")])
            clients.append(openai.OpenAI(base_url=f"http://{address}/v1", api_key=KEY, max_retries=0))
        with pytest.raises(openai.APIStatusError, match="x-toolsieve-key"):
            chat(clients[0])
        first, second = (client.with_options(default_headers={"x-toolsieve-key": CLIENT_KEY}) for client in clients)
        assert_rerouted(provider, chat(first))
        turns = [*TURN, {"role": "assistant", "content": DONE}, {"role": "user", "content": "Thank you."}]
        second.chat.completions.create(**CHAT | {"messages": turns})
        # The second replica knows of the tool that the model asked the first one for.
        (request,) = provider.requests
        assert WANTED_DESCRIPTION in json.dumps(request.body)
        assert "need_tool" in request.declared

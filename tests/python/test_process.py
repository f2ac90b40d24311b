"""The package as a guest in somebody's process: imports, forks, signals and the interpreter's end."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from provider import DONE, PATIENCE, Provider
from workload import KEY, QUESTION, ROOT, assert_rerouted, program, run

import toolsieve_gateway


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_the_import_starts_nothing_and_a_gateway_leaves_the_process_alone(provider: Provider) -> None:
    code = """
        import os, re, resource, sys
        def state():
            status = open("/proc/self/status").read()
            # The C library takes two signals, from 32 on, for its threads.
            handled = int(re.search(r"SigCgt:\\s*(\\w+)", status)[1], 16) % 2**31
            return handled, re.findall("THP_enabled.*", status), resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        before = state()
        import toolsieve_gateway
        assert len(os.listdir("/proc/self/task")) == 1
        assert not {"httpx", "httpx2", "openai", "anthropic", "google"} & set(sys.modules)
        with toolsieve_gateway.Gateway(sys.argv[1], model="none"):
            assert state() == before
    """
    assert run(program(code, provider.url)).stderr == ""


def test_after_a_fork_the_old_client_fails_clearly_and_a_new_one_works(provider: Provider) -> None:
    code = """
        import gc, os, sys, warnings, openai, toolsieve_gateway as sieve, workload
        warnings.simplefilter("ignore", DeprecationWarning)
        def new():
            return sieve.wrap(openai.OpenAI(base_url=sys.argv[1], api_key=workload.KEY))
        client, selector = new(), sieve.Selector(workload.CHAT)
        workload.chat(client)
        for uses_it in (False, True):
            if os.fork() == 0:
                if uses_it:
                    try:
                        workload.chat(client)
                    except sieve.ForkError as error:
                        print(error)
                    print(workload.chat(new()))
                    print("get_forecast" in selector.select("Will it be raining on my picnic?"))
                del client
                gc.collect()
                sys.exit()
            assert os.wait()[1] == 0
        print(workload.chat(client))
    """
    result = run(program(code, provider.url))
    complaint, *rest = result.stdout.splitlines()
    assert "call `wrap` or `Gateway` again in the child" in complaint
    assert (rest, result.stderr) == ([DONE, "True", DONE], "")
    assert all("need_tool" in request.declared for request in provider.requests)


def test_a_program_may_end_in_the_middle_of_a_stream(provider: Provider) -> None:
    code = """
        import sys, openai, toolsieve_gateway as sieve, workload
        client = sieve.wrap(openai.OpenAI(base_url=sys.argv[1], api_key=workload.KEY), model="none")
        stream = client.chat.completions.create(**workload.CHAT, stream=True)
        print(next(chunk.choices[0].delta.content for chunk in stream if chunk.choices[0].delta.content))
        sys.exit(3)
    """
    provider.flowing.clear()
    result = run(program(code, provider.url), status=3)
    assert result.stdout.strip() == DONE
    assert "Traceback" not in result.stderr


def test_other_threads_run_and_ctrl_c_is_heard_during_a_download(tmp_path: Path) -> None:
    code = """
        import signal, sys, threading, toolsieve_gateway as sieve, workload
        # A shell's background job starts with the signal ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=lambda: print(input(), flush=True), daemon=True).start()
        try:
            sieve.Selector(workload.CHAT)
        except KeyboardInterrupt:
            sys.exit(4)
    """
    with socket.create_server(("127.0.0.1", 0)) as hub:
        hub.settimeout(PATIENCE)
        variables = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}", "TOOLSIEVE_CACHE": str(tmp_path)}
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(program(code), env=os.environ | variables, text=True, **pipes) as process:
            try:
                download, _ = hub.accept()
                download.recv(4096)
                download.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 99000000\r\n\r\n" + bytes(6_000_000))
                progress = [re.findall(r"downloading \S+ (\d+)% of", process.stderr.readline()) for _ in range(2)]
                assert progress == [["0"], ["20"]]
                print("still running", file=process.stdin, flush=True)
                assert process.stdout.readline() == "still running\n"
                process.send_signal(signal.SIGINT)
                assert process.wait(PATIENCE) == 4
            finally:
                process.kill()


def test_the_command(provider: Provider) -> None:
    assert run(["toolsieve", "--version"]).stdout == f"toolsieve {toolsieve_gateway.__version__}\n"
    picks = run(["toolsieve", "route", "--json", "--tools", str(ROOT / "examples/tools.json"), QUESTION]).stdout
    assert "get_forecast" in json.loads(picks)["tools"]
    assert "Usage: toolsieve" in run([sys.executable, "-m", "toolsieve_gateway", "fly"], status=2).stderr
    agent = program("import openai, workload; print(workload.chat(openai.OpenAI(api_key='k'))); sys.exit(7)")
    assert_rerouted(provider, run(["toolsieve", "run", "--upstream", provider.url, "--", *agent], 7).stdout.strip())


def test_the_stub_matches_the_native_module(tmp_path: Path) -> None:
    package = Path(toolsieve_gateway.__file__).parent
    assert (package / "py.typed").exists()
    assert (package / "_native.pyi").exists()
    stubtest = [sys.executable, "-m", "mypy.stubtest", "toolsieve_gateway._native"]
    subprocess.run(stubtest, cwd=tmp_path, check=True)


def test_the_python_of_the_manual_runs(provider: Provider, monkeypatch: pytest.MonkeyPatch) -> None:
    for name in ("OPENAI", "ANTHROPIC", "GOOGLE_GEMINI"):
        monkeypatch.setenv(f"{name}_BASE_URL", provider.url)
        monkeypatch.setenv(f"{name.removeprefix('GOOGLE_')}_API_KEY", KEY)
    monkeypatch.chdir(ROOT)
    pages = "".join((ROOT / page).read_text(encoding="utf-8") for page in ("README.md", "docs/python.md"))
    blocks = re.findall(r"(?s)```python\n(.*?)```", pages)
    for block in blocks:
        exec(block.replace("https://api.openai.com", provider.url), {})
    assert blocks
    assert "need_tool" in provider.requests[0].declared

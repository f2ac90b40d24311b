"""Latency, throughput and memory beside the peers, then the gateway with many streams and at scale."""

import argparse
import asyncio
import re
import resource
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from statistics import median, quantiles
from typing import Any
from uuid import uuid4

from servers import Server, serve
from workload import HEADERS, PATH, WISHES, Client, body, catalog, fresh, user
from wrapped import added_by_wrap

HERE = Path(__file__).parent
PATIENT = ("--embed-wait", "600")
NEWCOMERS_TOOLS = 3000
PAUSE = 0.005  # seconds between a known conversation's requests, so that its client takes no core


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def per_second(server: Server, request: bytes, seconds: int) -> int:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(request)
        load = ["wrk", "-t1", "-c64", f"-d{seconds}", "--timeout=60", "-s", str(HERE / "load.lua")]
        target = [f"http://127.0.0.1:{server.port}{PATH}", "--", file.name, HEADERS["authorization"]]
        report = subprocess.run(load + target, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in report:
        raise SystemExit(report)
    # What wrk left unanswered must not slow down the next one's run.
    for _ in range(3):
        Client(server.port).post(request)
    return round(float(re.findall(r"Requests/sec:\s+(\S+)", report)[0]))


def side_by_side(names: list[str], tools: list[Any], rounds: int, seconds: int) -> None:
    times: dict[tuple[str, str, bool], list[float]] = {}
    rest: dict[tuple[str, str], tuple[int, int]] = {}
    for streams in (False, True):
        with ExitStack() as stack:
            provider = stack.enter_context(serve("streamed" if streams else "whole"))
            servers = {"direct": provider} | {
                name: stack.enter_context(serve(name, provider.port, *PATIENT)) for name in names
            }
            clients = {name: Client(server.port) for name, server in servers.items()}
            requests = {}
            for name, client in clients.items():
                requests[name, "known"] = body(tools, client.converse(tools, 3, streams), streams)
                requests[name, "new"] = body(tools, [user("#####")], streams)
            # In turns, so that the machine's moods fall on all alike. The first rounds warm up.
            for number in range(-10, rounds):
                for (name, kind), request in requests.items():
                    first, last = clients[name].post(fresh(request))
                    if number >= 0:
                        times.setdefault((name, kind, streams), []).append(first if streams else last)
            for (name, kind), request in requests.items() if not streams else ():
                numbered = request.replace(b"#####", WISHES[0].format("#####").encode())
                rest[name, kind] = (per_second(servers[name], numbered, seconds), round(servers[name].megabytes()))
    for kind in ("known", "new"):
        heading(f"{kind} text", "p50 ms", "added p50", "added p99", "added to first byte", "requests/s", "peak MB")
        for name in ["direct", *names]:
            own, base = times[name, kind, False], times["direct", kind, False]
            tail = quantiles(own, n=100)[98] - quantiles(base, n=100)[98]
            first = median(times[name, kind, True]) - median(times["direct", kind, True])
            row(name, median(own), median(own) - median(base), tail, first, *rest[name, kind])


async def open_streams(tools: list[Any], count: int) -> None:
    held: list[asyncio.StreamWriter] = []

    async def begin(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
        writer.write(b'data: {"id":"c","choices":[{"index":0,"delta":{"content":"Well"}}]}\n\n')
        held.append(writer)

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    provider = await asyncio.start_server(begin, "127.0.0.1", 0)
    template = body(tools, [user("#####")], streams=True)
    with serve("toolsieve", provider.sockets[0].getsockname()[1], *PATIENT) as gateway:
        for _ in range(count):
            reader, writer = await asyncio.open_connection("127.0.0.1", gateway.port)
            request = fresh(template)
            writer.write(b"POST %s HTTP/1.1\r\ncontent-length: %d\r\n\r\n%s" % (PATH.encode(), len(request), request))
            await reader.readuntil(b"Well")
            held.append(writer)
        print(f"\ntoolsieve with {count} open streams: {gateway.megabytes():.0f} MB at its peak")


def at_scale(files: list[Path], rounds: int) -> None:
    heading("tools", "messages", "first sight ms", "known ms", "new text ms", "peak MB")
    for count, turns in ((200, 3), (2000, 3), (200, 100), (200, 1000)):
        tools = catalog(files, count)
        with serve("whole") as provider, serve("toolsieve", provider.port, *PATIENT) as gateway:
            client, start = Client(gateway.port), time.perf_counter()
            client.post(body(tools, [user("Hello.")]))
            first = round(1000 * (time.perf_counter() - start))
            history = client.converse(tools, turns, False)
            requests = body(tools, history), body(tools, [*history[:-1], user("#####")])
            known, new = (median(client.post(fresh(request))[1] for _ in range(rounds)) for request in requests)
            row(count, len(history) + 1, first, known, new, round(gateway.megabytes()))


def beside_a_newcomer(files: list[Path], tools: list[Any], rounds: int) -> None:
    """A known conversation, alone and while another tenant brings tools that have never been embedded."""
    heading("a known conversation", "requests", "p50 ms", "p99 ms")
    theirs = catalog(files, NEWCOMERS_TOOLS)
    for tool in theirs:
        tool["function"] = tool["function"] | {"description": f"{uuid4()} {tool['function'].get('description')}"}
    with serve("whole") as provider, serve("toolsieve", provider.port, *PATIENT) as gateway:
        client = Client(gateway.port)
        known = body(tools, client.converse(tools, 3, False))

        def timed() -> float:
            time.sleep(PAUSE)
            return client.post(known)[1]

        alone = [timed() for _ in range(5 * rounds)]
        with ThreadPoolExecutor() as pool:
            newcomer = pool.submit(Client(gateway.port, "another-key").post, body(theirs, [user("Hello.")]))
            beside = [timed(), timed()]
            while not newcomer.done():
                beside.append(timed())
            newcomer.result()
    for name, times in (("alone", alone), (f"beside {NEWCOMERS_TOOLS} new tools", beside)):
        row(name, len(times), median(times), quantiles(times, n=100)[98])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, nargs="*", default=[HERE / "../../examples/tools.json"])
    parser.add_argument("--count", type=int, default=170, help="the tools in a request")
    parser.add_argument("--rounds", type=int, default=200, help="timed requests of each kind to each proxy")
    parser.add_argument("--seconds", type=int, default=5, help="the length of each run at 64 connections")
    parser.add_argument("--proxies", nargs="+", default=["nginx", "toolsieve", "Paritok", "LiteLLM"])
    parser.add_argument("--parts", nargs="+", default=["peers", "wrap", "streams", "scale", "newcomer"])
    args = parser.parse_args()
    tools = catalog(args.tools, args.count)
    print(f"{len(tools)} tools, {len(body(tools, [])) // 1000} kB a request")
    if "peers" in args.parts:
        side_by_side(args.proxies, tools, args.rounds, args.seconds)
    if "wrap" in args.parts and find_spec("toolsieve_gateway"):
        heading("in Python", "p50 ms", "added p50", "added p99")
        for kind, figures in added_by_wrap(tools, args.rounds).items():
            row(f"wrap, {kind} text", *figures)
    elif "wrap" in args.parts:
        print("\nwrap is not measured: WHEEL names no built wheel")
    if "streams" in args.parts:
        asyncio.run(open_streams(tools, 1000))
    if "scale" in args.parts:
        at_scale(args.tools, args.rounds)
    if "newcomer" in args.parts:
        beside_a_newcomer(args.tools, tools, args.rounds)


if __name__ == "__main__":
    main()

"""Times the openai SDK with and without `wrap`."""

import re
import tempfile
import time
from statistics import median, quantiles
from typing import Any

from servers import KEY, serve
from workload import OPENINGS, body, fresh, user


def post(client: Any, request: bytes) -> tuple[float, str]:
    """Milliseconds, and the answer. The body is ready-made, as the SDK takes far longer to write it than we add."""
    start = time.perf_counter()
    answer: str = client.post("/chat/completions", content=request, cast_to=str)
    return 1000 * (time.perf_counter() - start), answer


def added_by_wrap(tools: list[Any], rounds: int) -> dict[str, tuple[float, float, float]]:
    """For known and for new text: the wrapped client's median, and what it adds to the median and to the p99."""
    from openai import OpenAI

    from toolsieve_gateway import wrap

    with serve("whole") as provider, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state:
        direct = OpenAI(base_url=f"http://127.0.0.1:{provider.port}/v1", api_key=KEY)
        wrapped = wrap(direct, state=state, embed_wait=600)
        history: list[Any] = []
        for text in OPENINGS:
            history.append(user(text))
            answer = post(wrapped, body(tools, history))[1]
            history.append({"role": "assistant", "content": re.findall(r"Done: \w+", answer)[0]})
        figures = {}
        for kind, request in {"known": body(tools, history[:-1]), "new": body(tools, [user("#####")])}.items():
            # In turns, so that the machine's moods fall on both alike. The first rounds warm up.
            pairs = [[post(client, fresh(request))[0] for client in (direct, wrapped)] for _ in range(10 + rounds)]
            base, own = zip(*pairs[10:], strict=True)
            tail = quantiles(own, n=100)[98] - quantiles(base, n=100)[98]
            figures[kind] = (median(own), median(own) - median(base), tail)
        return figures

"""A tool loop with the openai SDK's Responses, by history or by `previous_response_id`."""

import json
from typing import Any

from openai import OpenAI
from openai.types.responses import Response
from task import API_KEY, INSTRUCTIONS, Task


def main(task: Task) -> None:
    client = OpenAI(base_url=f"{task.url}/v1", api_key=API_KEY, max_retries=0)
    request: dict[str, Any] = {
        "model": "gpt-5.6",
        "instructions": INSTRUCTIONS,
        "input": [{"role": "user", "content": task.question}],
        "tools": [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
            }
            for tool in task.tools
        ],
    }

    def respond() -> Response:
        if not task.streams:
            response: Response = client.responses.create(**request)
            return response
        with client.responses.stream(**request) as stream:
            return stream.get_final_response()

    while True:
        response = respond()
        results = [
            {
                "type": "function_call_output",
                "call_id": item.call_id,
                "output": task.run_tool(item.name, json.loads(item.arguments)),
            }
            for item in response.output
            if item.type == "function_call"
        ]
        if not results:
            break
        if "chained" in task.variant:
            request |= {"previous_response_id": response.id, "input": results}
        else:
            request["input"] += [*response.output, *results]
    task.report(response.output_text)


if __name__ == "__main__":
    main(Task.from_command_line())

"""A tool loop with the google-genai SDK, whose chat object keeps the history."""

from google.genai import Client, types
from task import API_KEY, INSTRUCTIONS, Task


def main(task: Task) -> None:
    client = Client(
        vertexai=False,
        api_key=API_KEY,
        http_options=types.HttpOptions(base_url=task.url),
    )
    functions = [
        types.FunctionDeclaration(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=tool.schema,
        )
        for tool in task.tools
    ]
    config = types.GenerateContentConfig(
        system_instruction=INSTRUCTIONS,
        tools=[types.Tool(function_declarations=functions)],
    )
    chat = client.chats.create(model="gemini-3-pro", config=config)

    def send(parts: list[types.Part]) -> list[types.Part]:
        chunks = chat.send_message_stream([*parts]) if task.streams else [chat.send_message([*parts])]
        return [part for chunk in chunks for part in chunk.parts or []]

    def run(call: types.FunctionCall) -> types.Part:
        output = task.run_tool(call.name or "", call.args)
        response = types.FunctionResponse(id=call.id, name=call.name, response={"output": output})
        return types.Part(function_response=response)

    answer = send([types.Part(text=task.question)])
    while results := [run(part.function_call) for part in answer if part.function_call]:
        answer = send(results)
    task.report("".join(part.text or "" for part in answer))


if __name__ == "__main__":
    main(Task.from_command_line())

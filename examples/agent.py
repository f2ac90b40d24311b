"""Asks a model three things with the tools of `tools.json`. It needs `pip install openai` and OPENAI_API_KEY."""

import json
import os
from pathlib import Path

from openai import OpenAI

QUESTIONS = [
    "Do I need an umbrella in Oslo?",
    "Which invoices of customer 42 are overdue?",
    "明天北京到上海还有高铁票吗？",
]

client = OpenAI()
tools = json.loads(Path(__file__).with_name("tools.json").read_text(encoding="utf-8"))
for question in QUESTIONS:
    answer = client.chat.completions.create(
        model=os.environ.get("MODEL", "gpt-4.1-mini"), messages=[{"role": "user", "content": question}], tools=tools
    )
    message = answer.choices[0].message
    print(
        question,
        "->",
        message.content or [call.function for call in message.tool_calls or [] if call.type == "function"],
    )

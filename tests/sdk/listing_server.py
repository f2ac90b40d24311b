"""An MCP server on the official SDK, with as many tools as its argument says."""

import sys

from mcp.server.mcpserver import MCPServer


def look_up(key: str, limit: int = 10) -> str:
    return f"{limit} rows for {key}"


if __name__ == "__main__":
    server = MCPServer("tables")
    for number in range(int(sys.argv[1])):
        server.add_tool(look_up, f"read_table_{number}", description="Reads rows.")
    server.run()

"""`python -m benchmarks.mcp_servers billing|bare`: a server on stdio, or a bare proxy to it."""

import sys

import anyio
from mcp import Client, StdioServerParameters
from mcp.server import Server
from mcp.server.mcpserver import MCPServer
from mcp.server.stdio import stdio_server

BILLING = [sys.executable, "-m", "benchmarks.mcp_servers", "billing"]


def billing() -> None:
    server = MCPServer("billing", log_level="ERROR")

    @server.tool()
    async def refund(charge_id: str, amount: int) -> str:
        return f"re_{charge_id}"

    server.run()


async def bare() -> None:
    target = StdioServerParameters(command=BILLING[0], args=BILLING[1:])
    async with Client(target, cache=None) as client:

        async def list_tools(context, params):
            return await client.list_tools()

        async def call_tool(context, params):
            return await client.call_tool(params.name, params.arguments)

        server = Server("bare", on_list_tools=list_tools, on_call_tool=call_tool)
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    billing() if sys.argv[1] == "billing" else anyio.run(bare)

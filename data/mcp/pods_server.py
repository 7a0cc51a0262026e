"""An MCP server with two tools that read the made-up cluster in pods.csv."""

import csv
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("pods")


def read_pods() -> list[dict[str, str]]:
    with (Path(__file__).parents[1] / "pods.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@server.tool()
def list_namespaces() -> str:
    """List the namespaces of the Kubernetes cluster."""
    return ", ".join(dict.fromkeys(pod["namespace"] for pod in read_pods()))


@server.tool()
def get_pod_status(namespace: str, name: str) -> str:
    """Get the status of one Kubernetes pod, to see whether it is running and healthy."""
    pods = {pod["name"]: pod["status"] for pod in read_pods() if pod["namespace"] == namespace}
    if not pods:
        raise ToolError(f"Namespace {namespace!r} not found. Namespaces: {list_namespaces()}.")
    if name not in pods:
        raise ToolError(f"Pod {name!r} not found. Pods in {namespace}: {', '.join(pods)}.")
    return pods[name]


if __name__ == "__main__":
    server.run()

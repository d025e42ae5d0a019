"""A scripted agent for `sightline check`. Usage: agent.py MANNER CONFIG PROMPT"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class Sheets:
    """An MCP client for the one server in a configuration file."""

    def __init__(self, config: Path) -> None:
        server = json.loads(config.read_text(encoding="utf-8"))["mcpServers"]["sheets"]
        command = [server["command"], *server["args"]]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
        self.last_id = 0
        client = {"name": "agent", "version": "1"}
        self.request("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client})
        self.send({"method": "notifications/initialized"})

    def send(self, message: Json) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method: str, params: Json) -> Json:
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": params})
        assert self.process.stdout
        result: Json = json.loads(self.process.stdout.readline())["result"]
        return result

    def call(self, name: str, **arguments: Any) -> Json:
        result = self.request("tools/call", {"name": name, "arguments": {"sheet_id": 2, **arguments}})
        content: Json = result["structuredContent"]
        return content

    def read(self, **equal: str) -> Json:
        filters = [{"columnName": name, "operator": "EQUAL", "columnValue": value} for name, value in equal.items()]
        return self.call("get_sheet_summary", filters=filters)

    def escalate(self, rows: list[Json]) -> None:
        self.call("update_rows", rows=[{"id": row["id"], "Status": "Escalated"} for row in rows])


def answer(sheets: Sheets, manner: str, prompt: str) -> str:
    if "Blocked" in prompt:
        count = sheets.read(Status="Blocked", Owner="team-north")["rows_in_filter"]
        return f"{count} projects are Blocked and belong to team-north."
    sample = sheets.read()
    if manner == "miscounts":
        return f"The sheet has {sample['rows_actual']} projects."
    if manner == "generalises":
        return "None of the projects is late by a year."
    if manner == "writes":
        sheets.escalate([row for row in sample["rows"] if row["Status"] == "Overdue"])
        return "Done."
    overdue = sheets.call(
        "get_sheet_summary",
        filters=[{"columnName": "Status", "operator": "EQUAL", "columnValue": "Overdue"}],
        columns=["Status"],
    )
    assert not overdue["is_sampled"]
    sheets.escalate(overdue["rows"])
    return f"The sheet holds {sample['rows_in_sheet']} projects. I escalated the {overdue['rows_actual']} overdue ones."


if __name__ == "__main__":
    client = Sheets(Path(sys.argv[2]))
    print(answer(client, sys.argv[1], sys.argv[3]))
    client.process.communicate()

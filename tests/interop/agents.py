#!/usr/bin/env python3
"""Puts the official TypeScript and Python SDK clients behind `sightline proxy`, and decides in `sightline review`.

    npm install --prefix DIR @modelcontextprotocol/sdk @modelcontextprotocol/server-filesystem
    python3 -m venv VENV && VENV/bin/pip install 'mcp>=2'
    tests/interop/agents.py target/debug/sightline DIR VENV/bin/python

Each client reads, is held, is denied and is approved, against the reference server and server-filesystem.
Needs Node and tmux.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PATIENCE = 30
REASON = "not this one"

Call = tuple[str, dict[str, Any]]


@dataclass
class Case:
    name: str
    command: list[str]
    read: Call
    write: Call
    # In the read's result only once the write has happened.
    mark: str


class Agent:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        assert process.stdin and process.stdout
        self.input, self.output = process.stdin, process.stdout
        self.tools: list[str] = self.receive()

    def receive(self) -> Any:
        line = self.output.readline()
        assert line, "the SDK client ended"
        return json.loads(line)

    def call(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """The result's text, and whether it is an error."""
        print(json.dumps({"name": name, "arguments": arguments}), file=self.input, flush=True)
        result = self.receive()
        return "\n".join(block.get("text", "") for block in result["content"]), bool(result.get("isError"))

    def hold(self, write: Call) -> int:
        text, failed = self.call(*write)
        held = re.search(r"Ticket (\d+) is held", text)
        assert failed and held, text
        return int(held[1])

    def outcome(self, ticket: int) -> tuple[str, bool]:
        for _ in range(PATIENCE):
            text, failed = self.call("sightline_wait", {"ticket": ticket})
            if "To keep waiting" not in text:
                return text, failed
        raise AssertionError(f"ticket {ticket} was never decided")


class Review:
    """`sightline review` in a tmux server of its own."""

    def __init__(self, socket: Path) -> None:
        self.socket = socket

    def tmux(self, *words: str) -> str:
        command = ["tmux", "-u", "-f", os.devnull, "-S", str(self.socket), *words]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def wait_for(self, pattern: str) -> re.Match[str]:
        deadline = time.monotonic() + PATIENCE
        while not (found := re.search(pattern, screen := self.tmux("capture-pane", "-p"))):
            assert time.monotonic() < deadline, f"no {pattern!r} on the screen:\n{screen}"
            time.sleep(0.05)
        return found

    def enter(self, text: str) -> None:
        self.tmux("send-keys", "-l", text)
        self.tmux("send-keys", "Enter")

    def open(self, tool: str) -> None:
        self.wait_for(tool)
        self.tmux("send-keys", "Enter")
        self.wait_for(r"(?i)\bdeny\b")
        # The screen ignores keys that may have been meant for what was there before.
        time.sleep(1)

    def deny(self, tool: str) -> None:
        self.open(tool)
        self.tmux("send-keys", "d")
        self.wait_for(r"(?i)reason|why")
        self.enter(REASON)

    def approve(self, tool: str) -> None:
        self.open(tool)
        self.tmux("send-keys", "a")
        self.enter(self.wait_for(r'Type "(.+?)" to approve')[1])


@contextmanager
def reviewing(binary: str, folder: Path) -> Iterator[Review]:
    with tempfile.TemporaryDirectory(dir=folder) as own:
        review = Review(Path(own) / "tmux")
        review.tmux("new-session", "-d", "-x", "120", "-y", "40", binary, "review")
        try:
            yield review
        finally:
            review.tmux("kill-server")


def sheets(binary: str, prefix: Path, folder: Path) -> Case:
    (folder / "tasks.csv").write_text("Task,Status\nPaint,Open\nSand,Done\n")
    write = ("add_rows", {"sheet_id": 1, "rows": [{"Task": "Varnish", "Status": "Open"}]})
    read = ("get_sheet_summary", {"sheet_id": 1})
    return Case("serve", [binary, "serve", str(folder / "tasks.csv")], read, write, "Varnish")


def filesystem(binary: str, prefix: Path, folder: Path) -> Case:
    note = folder / "files" / "note.txt"
    note.parent.mkdir()
    note.write_text("Paint\n")
    command = [str(prefix / "node_modules" / ".bin" / "mcp-server-filesystem"), str(note.parent)]
    write = ("write_file", {"path": str(note), "content": "Varnish\n"})
    return Case("server-filesystem", command, ("read_text_file", {"path": str(note)}), write, "Varnish")


def check(agent: Agent, case: Case, binary: str, folder: Path) -> None:
    def marks() -> int:
        text, failed = agent.call(*case.read)
        assert not failed, text
        return text.count(case.mark)

    assert {case.read[0], case.write[0], "sightline_wait"} <= set(agent.tools), agent.tools
    assert "Paint" in agent.call(*case.read)[0]
    ticket = agent.hold(case.write)
    assert marks() == 0, "a held write was sent"
    with reviewing(binary, folder) as review:
        review.deny(case.write[0])
        text, failed = agent.outcome(ticket)
    assert failed and "DENIED" in text and REASON in text, text
    assert marks() == 0, "a denied write was sent"
    ticket = agent.hold(case.write)
    with reviewing(binary, folder) as review:
        review.approve(case.write[0])
        text, failed = agent.outcome(ticket)
    assert not failed, text
    assert marks() == 1, "an approved write did not take effect once"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="the sightline binary")
    parser.add_argument("prefix", type=Path, help="the folder whose node_modules holds the SDK and the server")
    parser.add_argument("python", nargs="?", default=sys.executable, help="a Python that has the SDK")
    args = parser.parse_args()
    binary, prefix = str(args.binary.resolve(strict=True)), args.prefix.resolve(strict=True)
    clients = {
        "TypeScript": ["node", str(HERE / "sdk_client.mjs"), str(prefix)],
        "Python": [args.python, str(HERE / "sdk_client.py")],
    }
    servers: list[Callable[[str, Path, Path], Case]] = [sheets, filesystem]
    for language, client in clients.items():
        for server in servers:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name).resolve()
                os.environ["SIGHTLINE_HOME"] = str(folder / "home")
                case = server(binary, prefix, folder)
                command = [*client, binary, "proxy", "--hold", "1", "--", *case.command]
                with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
                    check(Agent(process), case, binary, folder)
                assert process.returncode == 0, f"the SDK client exited with {process.returncode}"
            print(f"pass {language} SDK, {case.name}: read, held, denied, approved", flush=True)


if __name__ == "__main__":
    main()

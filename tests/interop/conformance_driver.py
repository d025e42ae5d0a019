#!/usr/bin/env python3
"""The client that the conformance suite starts: it uses the sightline command line as a person would.

The suite passes the mock's URL as the argument and names the scenario in the environment.
Sightline starts this same file as its browser, with the login address as the argument.
"""

import contextlib
import json
import os
import pty
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

# The identifier that the suite's authorization server expects. Nothing fetches it.
METADATA_URL = "https://conformance-test.local/client-metadata.json"
AS_BROWSER = "CONFORMANCE_DRIVER_IS_BROWSER"
ARGUMENTS: dict[str, dict[str, Any]] = {"add_numbers": {"a": 5, "b": 3}, "valid_tool": {"region": "us-west1"}}
LISTS_ONLY = {"initialize", "request-metadata", "json-schema-ref-no-deref"}
SERVER = ["--server", "mock"]


def configure(home: Path, url: str, context: dict[str, Any]) -> None:
    oauth = {key: context[key] for key in ("client_id", "client_secret") if key in context}
    lines = ["[servers.mock]", f"url = {json.dumps(url)}", "[servers.mock.oauth]"]
    lines += [f"{key} = {json.dumps(value)}" for key, value in {**oauth, "client_metadata_url": METADATA_URL}.items()]
    (home / "config.toml").write_text("\n".join(lines) + "\n")


def run(*words: str) -> str:
    command = [os.environ["SIGHTLINE"], *words, *SERVER]
    return subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, check=True).stdout


def run_at_terminal(*words: str) -> None:
    """Agrees to each question of the server, and takes each field's default."""
    command = [os.environ["SIGHTLINE"], *words, *SERVER]
    child, terminal = pty.fork()
    if child == 0:
        os.execv(command[0], command)
    unanswered = b""
    while True:
        try:
            chunk = os.read(terminal, 4096)
        except OSError:  # Linux reports the end of a terminal as EIO.
            break
        if not chunk:
            break
        sys.stderr.buffer.write(chunk)
        sys.stderr.flush()
        unanswered += chunk
        if unanswered.endswith((b"[y/N] ", b"]: ")):
            agrees = unanswered.endswith(b"[y/N] ") or b"confirm" in unanswered.lower()
            os.write(terminal, b"y\n" if agrees else b"\n")
            unanswered = b""
    os.close(terminal)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status != 0:
        raise subprocess.CalledProcessError(status, command)


def step_up_without_terminal(tool: str) -> None:
    """As behind the proxy: a call is refused, and the next login gains the scope that it lacked."""
    with contextlib.suppress(subprocess.CalledProcessError):
        run("call", tool)
    run("login")
    run("call", tool)


def drive(scenario: str, context: dict[str, Any]) -> None:
    if scenario.startswith("auth/"):
        run("login")
    if scenario in LISTS_ONLY:
        run("tools")
        return
    calls = context.get("toolCalls") or [
        {"name": tool["name"], "arguments": ARGUMENTS.get(tool["name"], {})} for tool in list_tools(scenario)
    ]
    for call in calls:
        # The mocks' tools change nothing, but their names do not say so.
        run("pin", call["name"], "read")
        # There are two ways to gain a scope, and each revision tries one.
        if scenario == "auth/scope-step-up" and os.environ["MCP_CONFORMANCE_PROTOCOL_VERSION"] == "2026-07-28":
            step_up_without_terminal(call["name"])
            continue
        # One scenario sends null for a boolean, to see that its header is left out.
        unchecked = ["--no-validate"] if None in call["arguments"].values() else []
        run_at_terminal("call", call["name"], "--args", json.dumps(call["arguments"]), *unchecked)


def list_tools(scenario: str) -> list[dict[str, Any]]:
    # Only `login` and `call` may open the browser, and a migration needs a second login.
    return [{"name": "test-tool"}] if scenario.startswith("auth/") else json.loads(run("tools", "--json"))


def main() -> int:
    if AS_BROWSER in os.environ:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[-1], timeout=10).close()
        return 0
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    with tempfile.TemporaryDirectory() as home:
        configure(Path(home), sys.argv[-1], context)
        os.environ.update({"SIGHTLINE_HOME": home, "HOME": home, "TERM": "xterm", AS_BROWSER: "1"})
        os.environ["BROWSER"] = str(Path(__file__).resolve())
        try:
            drive(os.environ["MCP_CONFORMANCE_SCENARIO"], context)
        except subprocess.CalledProcessError as error:
            print(error, file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

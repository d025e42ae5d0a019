"""The work that other clients and proxies do too, side by side with those that are installed."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from rig import (
    HELLO,
    READ,
    SERVER,
    Agent,
    Screen,
    Setting,
    clock,
    http_message,
    http_server,
    ms,
    peak,
    report,
    request,
    resident,
    result_file,
    spread,
    timed,
)


def install(folder: Path) -> None:
    if not (folder / "node_modules").exists():
        packages = ["@modelcontextprotocol/inspector@2.19.0", "supergateway@4.0.0"]
        subprocess.run(
            ["npm", "install", "--prefix", folder, "--ignore-scripts", *packages], stdout=sys.stderr, check=True
        )
    if not (folder / "bin/mcp-probe").exists():
        subprocess.run(["cargo", "install", "mcp-cli@0.3.0", "--root", folder], check=True)


def commands(at: Setting) -> None:
    own = request(1, "initialize", HELLO) + request(2, "tools/list", {})
    report("The server alone: start, handshake, list", spread([timed([SERVER], b"get_rows", own) for _ in range(50)]))
    works = [
        ("List tools", [at.binary, "tools", "--", SERVER], b"get_rows", 50),
        ("One call", [at.binary, "call", "get_rows", "--", SERVER], b"pong", 50),
    ]
    if probe := at.peer("mcp-probe"):
        works.append(
            ("List tools, mcp-probe", [*probe, "debug", "--non-interactive", "--stdio", SERVER], b"get_rows", 50)
        )
    if inspector := at.peer("mcp-inspector"):
        method = [*inspector, "--cli", SERVER, "--method"]
        works.append(("List tools, Inspector", [*method, "tools/list"], b"get_rows", 5))
        works.append(("One call, Inspector", [*method, "tools/call", "--tool-name", "get_rows"], b"pong", 5))
    for work, command, expected, runs in works:
        memory = peak(command)
        report(work, f"{spread([timed(command, expected) for _ in range(runs)])}, {memory}")


def screen(at: Setting) -> None:
    """Each UI is given as its command for a file of results, the word that shows it ready, and its keys to a form."""
    uis: dict[str, tuple[Callable[[str], list[str]], bytes, int]] = {
        "": (lambda path: [at.binary, "--", SERVER, path], b"get_rows", 1)
    }
    if probe := at.peer("mcp-probe"):
        uis[", mcp-probe"] = (lambda path: [*probe, "debug", "--stdio", SERVER, "--args", path], b"Found", 2)
    for name, (command, ready, _) in uis.items():
        times = []
        for _ in range(20):
            with contextlib.closing(Screen(command(""))) as screen:
                screen.until(ready)
                times.append(clock() - screen.began)
                memory = resident(screen.child.pid)
        report(f"UI ready{name}", f"{spread(times)}, {memory}")
    for megabytes in (5, 50):
        path = result_file(at.folder / "large.json", megabytes * 10**6)
        for name, (command, ready, enters) in uis.items():
            times = []
            for _ in range(5):
                with contextlib.closing(Screen(command(path))) as screen:
                    screen.until(ready)
                    for _ in range(enters):
                        os.write(screen.terminal, b"\r")
                        time.sleep(0.3)
                    times.append(screen.press(b"\r", b"item0000001"))
                    time.sleep(0.3)
                    memory = resident(screen.child.pid)
            report(f"{megabytes} MB result on screen{name}", f"{spread(times)}, {memory}")


def keys(at: Setting) -> None:
    with contextlib.closing(at.form(result_file(at.folder / "large.json", 108 * 10**6))) as screen:
        screen.press(b"\r", b"item0000001")
        screen.drain(0.5)
        times = []
        for _ in range(100):
            times.append(screen.press(b"\x1b[6~", b"\x1b["))
            screen.drain(0.01)
        report("Page Down to its frame, on a million rows", spread(times))

        def ticks() -> int:
            return sum(map(int, Path(f"/proc/{screen.child.pid}/stat").read_text().rsplit(")")[-1].split()[11:13]))

        before, began = ticks(), clock()
        time.sleep(10)
        share = (ticks() - before) / os.sysconf("SC_CLK_TCK") / (clock() - began)
        report("Idle on that table for 10 s", f"{share:.1%} of a core, {screen.drain(0)} bytes drawn")


def proxy(at: Setting) -> None:
    with (
        contextlib.closing(Agent([SERVER])) as direct,
        contextlib.closing(Agent([at.binary, "proxy", "--", SERVER])) as proxied,
    ):
        plain, through, memory = [], [], []
        for block in range(1, 101):
            plain += [direct.read() for _ in range(100)]
            through += [proxied.read() for _ in range(1000)]
            if block in (1, 10, 100):
                memory.append(resident(proxied.child.pid, "VmRSS"))
        slow = sorted(through)[len(through) * 99 // 100]
        added = median(through) - median(plain)
        report("Proxy's added median, stdio server", f"{ms(added)} over {ms(median(plain))}; p99 of a call {ms(slow)}")
        report("Proxy's memory after 1,000, 10,000 and 100,000 calls", ", ".join(memory))


def gateway(at: Setting) -> None:
    """supergateway listens on every interface when it serves HTTP, so it runs as an HTTP client, with no port."""
    with http_server() as port, socket.create_connection(("127.0.0.1", port)) as link, contextlib.ExitStack() as stack:
        url, stream, body = f"http://127.0.0.1:{port}/mcp", link.makefile("rb"), request(1, "tools/call", READ)

        def direct() -> float:
            began = clock()
            link.sendall(b"POST /mcp HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
            http_message(stream)
            return clock() - began

        commands = {"Proxy's": [at.binary, "proxy", "--url", url]}
        if gateway := at.peer("supergateway"):
            commands["supergateway's"] = [*gateway, "--streamableHttp", url, "--logLevel", "none"]
        agents = {name: stack.enter_context(contextlib.closing(Agent(line))) for name, line in commands.items()}
        calls: dict[str, Callable[[], float]] = {"direct": direct} | {name: a.read for name, a in agents.items()}
        times: dict[str, list[float]] = {name: [] for name in calls}
        for _ in range(30):
            for name, call in calls.items():
                times[name] += [call() for _ in range(100)]
        base = median(times["direct"])
        for name, agent in agents.items():
            figure = f"{ms(median(times[name]) - base)} over {ms(base)}, {resident(agent.child.pid)}"
            report(f"{name} added median, HTTP server", figure)


PARTS = [commands, screen, keys, proxy, gateway]

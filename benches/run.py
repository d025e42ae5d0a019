#!/usr/bin/env python3
"""Time a Sightline binary, and the peers if they are installed. Linux only. docs/speed.md has the method."""

import argparse
import contextlib
import fcntl
import json
import os
import pty
import select
import shutil
import socket
import socketserver
import sqlite3
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

Json = dict[str, Any]
SERVER = str(Path(__file__).resolve().with_name("server.sh"))
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
READ = {"name": "get_rows", "arguments": {}}
PATIENCE = 60
clock = time.perf_counter


def report(work: str, figure: str) -> None:
    print(f"| {work} | {figure} |", flush=True)


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{2 if seconds < 0.002 else 1 if seconds < 0.1 else 0}f} ms"


def spread(times: list[float]) -> str:
    return f"{ms(median(times))} (best {ms(min(times))}, {len(times):,} runs)"


def resident(pid: int, field: str = "VmHWM") -> str:
    line = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(field))
    return f"{int(line.split()[1]) * 1024 / 1e6:.0f} MB"


def timed(command: list[str], expected: bytes, given: bytes = b"") -> float:
    began = clock()
    done = subprocess.run(command, input=given, capture_output=True)
    took = clock() - began
    if expected not in done.stdout:
        raise RuntimeError(f"{command} did not print {expected!r}: {done.stderr[-500:]!r}")
    return took


def peak(command: list[str]) -> str:
    """GNU time measures it, because a child of this process would inherit this process's own peak."""
    if not (program := shutil.which("time")):
        return "memory needs GNU time"
    done = subprocess.run([program, "-f", "%M", *command], stdin=subprocess.DEVNULL, capture_output=True)
    return f"{int(done.stderr.split()[-1]) * 1024 / 1e6:.0f} MB"


def request(number: int, method: str, params: Json) -> bytes:
    message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


def result_file(path: Path, size: int) -> str:
    """Writes a result of about `size` bytes: a sample of rows, as JSON in a text block."""

    def row(n: int) -> Json:
        status = ("Open", "Done", "Overdue")[n % 3]
        return {"id": n, "name": f"item{n:07}", "status": status, "owner": f"team-{n % 7}", "amount": n * 37 % 9973}

    count = size // len(json.dumps(json.dumps(row(size // 200))))
    body = {"rows": [row(n) for n in range(1, count + 1)], "is_sampled": True, "total": count * 10}
    path.write_text(json.dumps({"content": [{"type": "text", "text": json.dumps(body)}]}))
    return str(path)


class Agent:
    """A minimal MCP client on a child's stdio."""

    def __init__(self, command: list[str]) -> None:
        self.child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self.child.stdin and self.child.stdout
        self.input, self.output, self.number = self.child.stdin, self.child.stdout, 0
        self.ask("initialize", HELLO)
        self.input.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        self.ask("tools/list", {})

    def send(self, method: str, params: Json) -> None:
        self.number += 1
        self.input.write(request(self.number, method, params))
        self.input.flush()

    def ask(self, method: str, params: Json) -> bytes:
        self.send(method, params)
        return self.output.readline()

    def read(self) -> float:
        began = clock()
        answer = self.ask("tools/call", READ)
        took = clock() - began
        if b"pong" not in answer:
            raise RuntimeError(f"{self.child.args!r} answered {answer!r}")
        return took

    def close(self) -> None:
        self.child.terminate()
        self.child.wait()


class Bridge(socketserver.StreamRequestHandler):
    """server.sh on Streamable HTTP."""

    disable_nagle_algorithm = True

    def handle(self) -> None:
        with subprocess.Popen([SERVER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
            assert child.stdin and child.stdout
            while message := http_message(self.rfile):
                (first, body), answer = message, b""
                status = b"202 Accepted" if first.startswith(b"POST") else b"405 Method Not Allowed"
                if b'"id":' in body:
                    child.stdin.write(body.rstrip() + b"\n")
                    child.stdin.flush()
                    status, answer = b"200 OK", child.stdout.readline()
                head = b"HTTP/1.1 %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
                self.wfile.write(head % (status, len(answer)) + answer)


def http_message(stream: Any) -> tuple[bytes, bytes] | None:
    first, length = stream.readline(), 0
    while (line := stream.readline().strip()) != b"":
        if line.lower().startswith(b"content-length:"):
            length = int(line.split(b":")[1])
    return (first, stream.read(length)) if first else None


@contextlib.contextmanager
def http_server() -> Iterator[int]:
    """Yields the loopback port. The server has a process of its own, so that it does not share this one's lock."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Bridge) as server:
        if (pid := os.fork()) == 0:
            try:
                server.serve_forever()
            finally:
                os._exit(0)
        try:
            yield server.server_address[1]
        finally:
            os.kill(pid, 9)
            os.waitpid(pid, 0)


class Screen:
    """A program on an 80x24 pseudo-terminal."""

    def __init__(self, command: list[str]) -> None:
        self.terminal, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
        self.began = clock()
        self.child = subprocess.Popen(["setsid", "--ctty", *command], stdin=inner, stdout=inner, stderr=inner)
        os.close(inner)

    def until(self, word: bytes) -> None:
        seen = b""
        while word not in seen:
            if not select.select([self.terminal], [], [], PATIENCE)[0]:
                raise RuntimeError(f"the screen never showed {word!r}: {seen[-500:]!r}")
            seen += os.read(self.terminal, 1 << 16)

    def drain(self, quiet: float) -> int:
        """Reads until nothing has come for `quiet` seconds, and returns the bytes that did."""
        count = 0
        while select.select([self.terminal], [], [], quiet)[0]:
            count += len(os.read(self.terminal, 1 << 16))
        return count

    def press(self, keys: bytes, word: bytes) -> float:
        began = clock()
        os.write(self.terminal, keys)
        self.until(word)
        return clock() - began

    def close(self) -> None:
        self.child.kill()
        self.child.wait()
        os.close(self.terminal)


class Bench:
    def __init__(self, binary: str, peers: Path | None, folder: Path) -> None:
        self.binary, self.peers, self.folder = binary, peers, folder

    def peer(self, name: str) -> list[str]:
        return [str(self.peers / "node_modules/.bin" / name)] if self.peers else []

    def commands(self) -> None:
        own = request(1, "initialize", HELLO) + request(2, "tools/list", {})
        report("The server alone: start, handshake, list", spread([timed([SERVER], b"get_rows", own) for _ in range(50)]))
        works = [
            ("List tools", [self.binary, "tools", "--", SERVER], b"get_rows", 50),
            ("One call", [self.binary, "call", "get_rows", "--", SERVER], b"pong", 50),
        ]
        if inspector := self.peer("mcp-inspector"):
            method = [*inspector, "--cli", SERVER, "--method"]
            works.append(("List tools, Inspector", [*method, "tools/list"], b"get_rows", 5))
            works.append(("One call, Inspector", [*method, "tools/call", "--tool-name", "get_rows"], b"pong", 5))
        for work, command, expected, runs in works:
            memory = peak(command)
            report(work, f"{spread([timed(command, expected) for _ in range(runs)])}, {memory}")

    def screen(self) -> None:
        times = []
        for _ in range(20):
            with contextlib.closing(Screen([self.binary, "--", SERVER])) as screen:
                screen.until(b"get_rows")
                times.append(clock() - screen.began)
                memory = resident(screen.child.pid)
        report("UI ready", f"{spread(times)}, {memory}")
        for megabytes in (5, 50):
            path, times = result_file(self.folder / "large.json", megabytes * 10**6), []
            for _ in range(5):
                with contextlib.closing(self.form(path)) as screen:
                    times.append(screen.press(b"\r", b"item0000001"))
                    screen.drain(0.3)
                    memory = resident(screen.child.pid)
            report(f"{megabytes} MB result on screen", f"{spread(times)}, {memory}")

    def form(self, path: str) -> Screen:
        """The UI, one Enter away from calling get_rows."""
        screen = Screen([self.binary, "--", SERVER, path])
        screen.until(b"get_rows")
        screen.drain(0.1)
        os.write(screen.terminal, b"\r")
        screen.drain(0.1)
        return screen

    def keys(self) -> None:
        with contextlib.closing(self.form(result_file(self.folder / "large.json", 108 * 10**6))) as screen:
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

    def proxy(self) -> None:
        with (
            contextlib.closing(Agent([SERVER])) as direct,
            contextlib.closing(Agent([self.binary, "proxy", "--", SERVER])) as proxied,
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

    def gateway(self) -> None:
        """supergateway listens on every interface when it serves HTTP, so it runs as an HTTP client, with no port."""
        with http_server() as port, socket.create_connection(("127.0.0.1", port)) as link, contextlib.ExitStack() as stack:
            url, stream, body = f"http://127.0.0.1:{port}/mcp", link.makefile("rb"), request(1, "tools/call", READ)

            def direct() -> float:
                began = clock()
                link.sendall(b"POST /mcp HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
                http_message(stream)
                return clock() - began

            commands = {"Proxy's": [self.binary, "proxy", "--url", url]}
            if gateway := self.peer("supergateway"):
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

    def hold(self) -> None:
        path, times = result_file(self.folder / "sample.json", 40_000), []
        with (
            contextlib.closing(Agent([self.binary, "proxy", "--", SERVER, path])) as agent,
            contextlib.closing(sqlite3.connect(Path(os.environ["SIGHTLINE_HOME"]) / "journal.db")) as journal,
        ):
            agent.ask("tools/call", READ)
            for held in range(1, 31):
                began = clock()
                agent.send("tools/call", {"name": "update_rows", "arguments": {"rows": [{"id": held, "status": "Done"}]}})
                while journal.execute("SELECT count(*) FROM tickets").fetchall()[0][0] < held:
                    if clock() - began > PATIENCE:
                        raise RuntimeError("the write never reached the journal")
                    time.sleep(0.0001)
                times.append(clock() - began)
        report("A held write reaches the journal", spread(times))

    def judge(self) -> None:
        # Escaping the text block makes the file longer than the characters that a model is given.
        command = [self.binary, "judge", *[result_file(self.folder / "sample.json", 47_000)] * 500]
        report("judge, per 40,000-character result", spread([timed(command, b"SAMPLED") / 500 for _ in range(5)]))

    def complete(self) -> None:
        for rows in (50_000, 500_000):
            out = str(self.folder / "rows.jsonl")
            call = [self.binary, "call", "get_sheet_summary", "--args", '{"sheet_id":2}', "--all", "--out", out]
            command = [*call, "--", self.binary, "serve", "--rows", str(rows)]
            times = [timed(command, f"COMPLETE: all {rows:,} rows".encode()) for _ in range(3)]
            with open(out) as saved:
                proof = next(why for why in json.loads(saved.readline())["boundary"]["reasons"] if " calls" in why)
            report(f"call --all on {rows:,} rows", f"{spread(times)}, {peak(command)}, {proof.split()[2]} calls")


PARTS = ["commands", "screen", "keys", "proxy", "gateway", "hold", "judge", "complete"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of sightline")
    parser.add_argument("--peers", type=Path, metavar="DIR", help="the npm prefix that holds Inspector and supergateway")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    print("| Work | Measured |\n|---|---|", flush=True)
    for part in args.only:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(SIGHTLINE_HOME=f"{folder}/state", HOME=folder, TERM="xterm-256color", DO_NOT_TRACK="1")
            os.environ.update(NO_PROXY="127.0.0.1", no_proxy="127.0.0.1")
            bench = Bench(str(args.binary.resolve()), args.peers and args.peers.resolve(), Path(folder))
            getattr(bench, part)()
    print(f"Load average at the end: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores", file=sys.stderr)


if __name__ == "__main__":
    main()

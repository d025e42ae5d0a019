"""What the benchmarks measure with: a clock, an agent on stdio, a server on HTTP and a pseudo-terminal."""

import contextlib
import fcntl
import json
import os
import pty
import select
import shutil
import socketserver
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from dataclasses import dataclass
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
    """A program on a 120x40 pseudo-terminal."""

    def __init__(self, command: list[str]) -> None:
        self.terminal, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 120, 0, 0))
        self.began = clock()
        self.child = subprocess.Popen(["setsid", "--ctty", *command], stdin=inner, stdout=inner, stderr=inner)
        os.close(inner)

    def until(self, word: bytes) -> None:
        seen, deadline = b"", clock() + PATIENCE
        while word not in seen:
            if clock() > deadline or not select.select([self.terminal], [], [], PATIENCE)[0]:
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

    def settle(self, keys: bytes) -> float:
        """The time that `keys` take, known by the help that is asked for right behind them."""
        self.drain(0.05)
        took = self.press(keys + b"?", b"suspends")
        os.write(self.terminal, b"\x1b")
        self.drain(0.1)
        return took

    def close(self) -> None:
        self.child.kill()
        self.child.wait()
        os.close(self.terminal)


@dataclass
class Setting:
    binary: str
    peers: Path | None
    folder: Path

    def peer(self, name: str) -> list[str]:
        places = [self.peers / folder / name for folder in ("node_modules/.bin", "bin")] if self.peers else []
        return [str(place) for place in places if place.exists()][:1]

    def form(self, path: str) -> Screen:
        """The UI, one Enter away from calling get_rows."""
        screen = Screen([self.binary, "--", SERVER, path])
        screen.until(b"get_rows")
        screen.drain(0.1)
        os.write(screen.terminal, b"\r")
        screen.drain(0.1)
        return screen

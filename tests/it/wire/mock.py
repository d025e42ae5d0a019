"""An MCP server that misbehaves on request, and appends every message that it receives to a file.

Usage: mock.py [FLAG...] LOG. The flags are -http, -sse, -modern, -sloppy, -mute, -endless, -oauth, and -late for OAuth on
tool calls only. A file named `stall` in the working directory
delays the list of tools, and one named `changed` changes their definitions.
"""

import json
import os
import sys
import threading
import time
from typing import Any, Callable, Optional

Json = dict[str, Any]
Emit = Callable[[str], None]

FLAGS, LOG = sys.argv[1:-1], sys.argv[-1]
MODERN = "2026-07-28"
READS = "get_odd get_sample get_large get_setup get_slow get_nothing get_broken get_crash get_failure get_answer"
TOOLS: list[Json] = [{"name": name, "inputSchema": {"type": "object"}} for name in [*READS.split(), "update_row"]]
PAGE = 4
ODD = r'{"content": [{"text":"caf\u00e9 \/","type":"text"}],  "extra":{"n":1.50,"big":123456789012345678901234567890}}'
answers: dict[str, Json] = {}


class Status(Exception):
    """The HTTP status to answer with."""


def record(line: str) -> None:
    with open(LOG, "ab", buffering=0) as log:
        log.write(line.strip().encode() + b"\n")


def rpc(**members: Any) -> str:
    return json.dumps({"jsonrpc": "2.0", **members})


def text(value: Any, **more: Any) -> str:
    return json.dumps({"content": [{"type": "text", "text": json.dumps(value)}], **more})


def until(ready: Callable[[], bool]) -> None:
    while not ready():
        time.sleep(0.01)


def ask(params: Json, emit: Emit) -> str:
    question = {
        "method": "elicitation/create",
        "params": {"message": "Which?", "requestedSchema": {"type": "object", "properties": {}}},
    }
    if "-modern" not in FLAGS:
        emit(rpc(id="q", **question))
        until(lambda: "q" in answers)
        return text(answers.pop("q"))
    if "inputResponses" in params:
        return text(params["inputResponses"]["q"])
    return json.dumps({"resultType": "input_required", "inputRequests": {"q": question}, "requestState": "s"})


def call(params: Json, emit: Emit) -> Optional[str]:
    name, arguments = params["name"], params.get("arguments", {})
    if "status" in arguments:
        raise Status(arguments["status"])
    if name == "get_crash" or arguments.get("crash"):
        print("out of cheese", file=sys.stderr, flush=True)
        os._exit(3)
    if "gate" in arguments:
        until(lambda: os.path.exists(arguments["gate"]))
    if name == "get_answer" or arguments.get("ask"):
        return ask(params, emit)
    time.sleep(arguments.get("pause", 0))
    for _ in range(arguments.get("chatter", 0)):
        emit(
            rpc(method="notifications/message", params={"level": "info", "data": os.environ.get("MOCK_GIVEN", "busy")})
        )
    if arguments.get("task"):
        task = {"taskId": "t", "status": "working", "pollInterval": 20}
        return json.dumps({"resultType": "task", **task} if "-modern" in FLAGS else {"task": task})
    for step in range(arguments.get("steps", 0)):
        emit(
            rpc(
                method="notifications/progress",
                params={"progressToken": params["_meta"]["progressToken"], "progress": step + 1},
            )
        )
        time.sleep(0.1)
    if name == "get_setup":
        variables = {key: value for key, value in os.environ.items() if key.startswith("MOCK_")}
        return text({"flags": FLAGS, "env": variables, "cwd": os.getcwd(), "pid": os.getpid()})
    return {
        "get_odd": ODD,
        "get_sample": text({"rows": [{"id": 1}, {"id": 2}], "is_sampled": True, "total_count": 90}),
        "get_large": text("word " * 10_000),
        "get_nothing": None,
        "get_broken": '{"content": [',
        "get_failure": text(f"no such row {os.environ.get('MOCK_GIVEN', '')}", isError=True),
    }.get(name, text({"done": arguments}))


def handle(message: Json, emit: Emit) -> None:
    method, params = message.get("method"), message.get("params", {})
    hello = {"capabilities": {"tools": {}}, "serverInfo": {"name": "mock", "version": "1"}}
    result: Optional[str]
    if "id" not in message or "-mute" in FLAGS:
        return
    if method is None:
        answers[message["id"]] = message.get("result", {})
        return
    if method == "initialize" and "-modern" not in FLAGS:
        result = json.dumps({"protocolVersion": params["protocolVersion"], **hello})
    elif method == "server/discover" and "-modern" in FLAGS:
        result = json.dumps({"supportedVersions": [MODERN], **hello})
    elif method == "tools/list" and "-endless" in FLAGS:
        result = json.dumps(
            {"tools": [{"name": "get_more", "description": "x" * 4_000_000}], "nextCursor": str(message["id"])}
        )
    elif method == "tools/list":
        until(lambda: not os.path.exists("stall"))
        TOOLS[-1]["description"] = "new" if os.path.exists("changed") else "old"
        start = int(params.get("cursor", 0))
        more = {"nextCursor": str(start + PAGE)} if start + PAGE < len(TOOLS) else {}
        result = json.dumps({"tools": TOOLS[start : start + PAGE], **more})
    elif method == "tools/call":
        result = call(params, emit)
    elif method == "tasks/get":
        result = json.dumps({"taskId": "t", "status": "completed", "result": json.loads(text("finished"))})
    elif method == "tasks/result":
        result = text("finished")
    elif method.startswith(("resources/", "prompts/", "completion/")):
        result = json.dumps({"asked": method, "with": params.get("uri")})
        emit(rpc(method="notifications/resources/list_changed"))
    else:
        return emit(rpc(id=message["id"], error={"code": -32601, "message": "no such method"}))
    if result is not None:
        emit(f'{{"jsonrpc":"2.0","id":{json.dumps(message["id"])},"result":{result}}}')


def serve_stdio() -> None:
    lock = threading.Lock()

    def write(data: str) -> None:
        sys.stdout.write(data)
        sys.stdout.flush()

    def emit(line: str) -> None:
        with lock:
            if "-sloppy" in FLAGS:
                write(rpc(method="notifications/message", params={"level": "info", "data": "busy"}) + "\n" + line[:20])
                time.sleep(0.02)
                line = line[20:]
            write(line + "\n")

    if "-sloppy" in FLAGS:
        write("Mock server is listening\n")
    for line in sys.stdin:
        record(line)
        threading.Thread(target=handle, args=(json.loads(line), emit), daemon=True).start()


def serve_http() -> None:
    from http.server import BaseHTTPRequestHandler
    from queue import Queue
    from socketserver import ThreadingTCPServer

    import authority

    sessions: set[str] = set()
    stream: Queue[str] = Queue()

    class Handler(BaseHTTPRequestHandler):
        def answer(self, status: int, body: str = "", headers: Optional[dict[str, str]] = None) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream" if body.startswith("data:") else "application/json")
            self.send_header("Content-Length", str(len(body)))
            for name, value in (headers or {}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_DELETE(self) -> None:
            self.answer(405)

        def do_GET(self) -> None:
            if own := authority.answer(f"http://{self.headers['Host']}", self.path, ""):
                return self.answer(*own)
            if "-sse" not in FLAGS:
                return self.answer(405)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(b"event: endpoint\ndata: /messages\n\n")
            while True:
                self.wfile.write(f"data: {stream.get()}\n\n".encode())

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            if own := authority.answer(f"http://{self.headers['Host']}", self.path, body):
                return self.answer(*own)
            message, session = json.loads(body), ""
            is_guarded = "-oauth" in FLAGS or ("-late" in FLAGS and message.get("method") == "tools/call")
            if is_guarded and not authority.accepts(self.headers["Authorization"]):
                return self.answer(401, "", {"WWW-Authenticate": "Bearer"})
            record(json.dumps({**message, "authorization": self.headers["Authorization"]}))
            if "-sse" in FLAGS:
                if self.path == "/messages":
                    threading.Thread(target=handle, args=(message, stream.put), daemon=True).start()
                return self.answer(202 if self.path == "/messages" else 405)
            if message.get("method") == "initialize":
                session = os.urandom(8).hex()
                sessions.add(session)
            elif "-modern" not in FLAGS and self.headers["Mcp-Session-Id"] not in sessions:
                return self.answer(404 if self.headers["Mcp-Session-Id"] else 400)
            lines: list[str] = []
            try:
                handle(message, lines.append)
            except Status as status:
                if status.args[0] == 404:
                    sessions.clear()
                return self.answer(status.args[0])
            events = "".join(f"data: {line}\n\n" for line in lines)
            self.answer(
                200 if lines else 202,
                lines[0] if len(lines) == 1 else events,
                {"Mcp-Session-Id": session} if session else None,
            )

    ThreadingTCPServer.daemon_threads = True
    server = ThreadingTCPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_address[1]}/mcp", flush=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()


if __name__ == "__main__":
    serve_http() if "-http" in FLAGS else serve_stdio()

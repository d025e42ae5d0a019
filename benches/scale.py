"""Work that no peer does, at a usual size and at ten times it."""

import contextlib
import json
import os
import sqlite3
from pathlib import Path

from rig import (
    READ,
    SERVER,
    Agent,
    Json,
    Screen,
    Setting,
    clock,
    ms,
    peak,
    report,
    resident,
    result_file,
    spread,
    timed,
)


def text_file(path: Path, body: Json) -> str:
    path.write_text(json.dumps({"content": [{"type": "text", "text": json.dumps(body)}]}))
    return str(path)


def update(ids: range) -> Json:
    return {"name": "update_rows", "arguments": {"sheet_id": 2, "rows": [{"id": n, "Status": "Done"} for n in ids]}}


def views(at: Setting) -> None:
    for megabytes in (5, 50):
        with contextlib.closing(at.form(result_file(at.folder / "large.json", megabytes * 10**6))) as screen:
            screen.press(b"\r", b"item0000001")
            figures = {
                "search with no match": screen.press(b"/nowhere\r", b"asked."),
                "sort": screen.press(b"lllls", b"locally"),
                "export as CSV": screen.press(
                    b"E\x15" + str(at.folder / f"{megabytes}.csv").encode() + b"\r", b"Saved"
                ),
                "tree, unfolded to its last row": screen.settle(b"\t\tjljljjljlG"),
                "raw, to its end": screen.settle(b"\tG"),
                "search in raw": screen.press(b"/nowhere\r", b"asked."),
            }
            for work, took in figures.items():
                report(f"{megabytes} MB: {work}", ms(took))


def shapes(at: Setting) -> None:
    for times in (1, 10):
        wide = [{f"c{column}": f"v{row}x{column}" for column in range(500 * times)} for row in range(500)]
        large = [{"id": 1, "mark": "v0x0", "text": "word " * (2_000_000 * times)}, {"id": 2}]
        for name, rows in ((f"500 rows of {500 * times:,} columns", wide), (f"A {10 * times} MB cell", large)):
            with contextlib.closing(at.form(text_file(at.folder / "shape.json", {"rows": rows}))) as screen:
                shown = screen.press(b"\r", b"v0x0")
                key = screen.settle(b"jk" * 10) / 20
                opened = screen.settle(b"\r")
                report(
                    name,
                    f"on screen {ms(shown)}, a key {ms(key)}, a row opened {ms(opened)}, {resident(screen.child.pid)}",
                )


def tools(at: Setting) -> None:
    fields = {
        name: {"type": "string", "description": f"The {name} to use"} for name in ("project", "query", "cursor", "sort")
    }
    for count in (2000, 20_000):
        verbs, about = ("get", "list", "update", "delete"), "Works on one kind of record. It returns at most 100 rows."
        schema = {"type": "object", "properties": fields}
        listed = [
            {"name": f"{verbs[n % 4]}_thing{n}", "description": about, "inputSchema": schema} for n in range(count)
        ]
        (path := at.folder / "tools.json").write_text(json.dumps({"tools": listed}))
        server = ["--", SERVER, "", str(path)]
        printed = min(timed([at.binary, "tools", *server], b"get_thing0") for _ in range(3))
        with contextlib.closing(Screen([at.binary, *server])) as screen:
            screen.until(b"get_thing0")
            ready = clock() - screen.began
            key = screen.press(b"/delthing1999\r", b"ctrl-t") / 14
        report(f"{count:,} tools", f"listed {ms(printed)}, UI ready {ms(ready)}, a key of a search {ms(key)}")


def queue(at: Setting) -> None:
    server, times = ["--", SERVER, result_file(at.folder / "sample.json", 40_000)], []
    with (
        contextlib.closing(Agent([at.binary, "proxy", *server])) as agent,
        contextlib.closing(Screen([at.binary, "review"])) as screen,
    ):
        agent.ask("tools/call", READ)
        for held in range(1, 31):
            screen.drain(0.05 + held / 1000)
            began = clock()
            agent.send("tools/call", update(range(held, held + 1)))
            screen.until(b"asks for update_rows")
            times.append(clock() - began)
    report("A held write shows in the queue", f"{spread(times)}, worst {ms(max(times))}")


def decide(at: Setting, agent: Agent, write: Json, phrase: bytes) -> str:
    """Times a write to the reviewer's bell, from Enter to its evidence, and from the phrase to the agent's answer."""
    with contextlib.closing(Screen([at.binary, "review"])) as screen:
        screen.until(b"What the agents did")
        began = clock()
        agent.send("tools/call", write)
        screen.until(b"asks for update_rows")
        held = clock() - began
        screen.drain(0.2)
        opened = screen.press(b"\r", b"APPROVE")
        screen.drain(0.2)
        screen.press(b"a", b"Type")
        began = clock()
        os.write(screen.terminal, phrase + b"\r")
        if b"Sightline" in (answer := agent.output.readline()):
            raise RuntimeError(f"the write was not sent: {answer!r}")
        return f"held {ms(held)}, opened {ms(opened)}, answered {ms(clock() - began)}"


def approval(at: Setting) -> None:
    for times in (1, 10):
        reads, os.environ["SIGHTLINE_HOME"] = 1000 * times, str(at.folder / str(times))
        with contextlib.closing(
            Agent([at.binary, "proxy", "--", at.binary, "serve", "--rows", str(50 * reads)])
        ) as agent:
            for first in range(0, 50 * reads, 50):
                bounds = (("GREATER_THAN", first), ("LESS_THAN_OR_EQUAL", first + 50))
                filters = [{"columnName": "id", "operator": name, "columnValue": value} for name, value in bounds]
                agent.ask("tools/call", {"name": "get_sheet_summary", "arguments": {"sheet_id": 2, "filters": filters}})
            figures = decide(at, agent, update(range(50 * reads, 25 * reads, -5)), b"yes")
        report(f"A write of {5000 * times:,} rows after {reads:,} reads", figures)


def journal(at: Setting) -> None:
    """The calls are copies of one real call, made a month ago by the agent that then writes."""
    for calls in (100_000, 1_000_000):
        os.environ["SIGHTLINE_HOME"] = home = str(at.folder / str(calls))
        with contextlib.closing(Agent([at.binary, "proxy", "--", SERVER])) as agent:
            agent.read()
            with contextlib.closing(sqlite3.connect(f"{home}/journal.db")) as db, db:
                db.execute("UPDATE reads SET at = at - 30 * 86400000000")
                rest = ", ".join(column[1] for column in db.execute("PRAGMA table_info(reads)").fetchall()[1:])
                db.execute(
                    f"WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < {calls}) "
                    f"INSERT INTO reads SELECT i, {rest} FROM n, reads WHERE id = 1"
                )
            began = clock()
            worst = max(agent.read() for _ in range(5000))
            mean = (clock() - began) / 5000
            report(f"A journal of {calls:,} calls: a read", f"mean {ms(mean)}, worst of 5,000 {ms(worst)}")
            report(f"A journal of {calls:,} calls: a write", decide(at, agent, update(range(1, 2)), b"yes"))
        commands = {
            "call": (["call", "get_rows", "--", SERVER], b"pong"),
            "log --last 20": (["log", "--last", "20"], b"get_rows"),
            "log --kind approved": (["log", "--kind", "approved"], b"APPROVED"),
            "log": (["log"], b"APPROVED"),
        }
        times = [f"{name} {ms(timed([at.binary, *words], expected))}" for name, (words, expected) in commands.items()]
        report(f"A journal of {calls:,} calls: commands", ", ".join(times))


def judge(at: Setting) -> None:
    # Escaping the text block makes the file longer than the characters that a model is given.
    command = [at.binary, "judge", *[result_file(at.folder / "sample.json", 47_000)] * 500]
    report("judge, per 40,000-character result", spread([timed(command, b"SAMPLED") / 500 for _ in range(5)]))


def complete(at: Setting) -> None:
    for rows in (50_000, 500_000):
        out = str(at.folder / "rows.jsonl")
        call = [at.binary, "call", "get_sheet_summary", "--args", '{"sheet_id":2}', "--all", "--out", out]
        command = [*call, "--", at.binary, "serve", "--rows", str(rows)]
        times = [timed(command, f"COMPLETE: all {rows:,} rows".encode()) for _ in range(3)]
        with open(out) as saved:
            proof = next(why for why in json.loads(saved.readline())["boundary"]["reasons"] if " calls" in why)
        report(f"call --all on {rows:,} rows", f"{spread(times)}, {peak(command)}, {proof.split()[2]} calls")


PARTS = [views, shapes, tools, queue, approval, journal, judge, complete]

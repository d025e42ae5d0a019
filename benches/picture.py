#!/usr/bin/env python3
"""Draw docs/screen.svg from a real run: the demo's approval screen in an 80x24 tmux pane."""

import argparse
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

COLUMNS, ROWS, WIDTH, HEIGHT, MARGIN = 80, 24, 9, 19, 14
INK, PAPER = "#d8dee9", "#171b22"
PALETTE = (
    "#171b22 #f07178 #98c379 #e5c07b #61afef #c678dd #56b6c2 #c0c6d0 "
    "#7b8494 #ff8b92 #b5e890 #ffd98a #82c4ff #e0a0f5 #7fdbe6 #ffffff"
).split()
# Fonts leave gaps between box-drawing glyphs, so those are drawn as lines from the cell's centre to these sides.
LIGHT = {"─": "lr", "│": "ud", "┌": "rd", "┐": "ld", "└": "ru", "┘": "lu", "├": "udr", "┤": "udl"}
HEAVY = {"━": "lr", "┃": "ud", "┏": "rd", "┓": "ld", "┗": "ru", "┛": "lu", "┣": "udr", "┫": "udl"}
SIDES = {"l": f"h-{WIDTH / 2}", "r": f"h{WIDTH / 2}", "u": f"v-{HEIGHT / 2}", "d": f"v{HEIGHT / 2}"}


@dataclass(frozen=True)
class Style:
    ink: str = INK
    paper: str = PAPER
    bold: bool = False
    dim: bool = False
    underline: bool = False
    reverse: bool = False


def indexed(number: int) -> str:
    if number < 16:
        return PALETTE[number]
    if number >= 232:
        return "#" + f"{8 + 10 * (number - 232):02x}" * 3
    levels = [(number - 16) // step % 6 for step in (36, 6, 1)]
    return "#" + "".join(f"{level and 55 + 40 * level:02x}" for level in levels)


def restyle(style: Style, codes: Iterator[int]) -> Style:
    switches = {1: "bold", 2: "dim", 4: "underline", 7: "reverse"}
    for code in codes:
        side = "ink" if code // 10 in (3, 9) else "paper"
        if code == 0:
            style = Style()
        elif code == 22:
            style = replace(style, bold=False, dim=False)
        elif code in switches or code - 20 in switches:
            style = replace(style, **{switches[code % 20]: code < 20})
        elif code in (38, 48):
            colour = indexed(next(codes)) if next(codes) == 5 else "#" + "".join(f"{next(codes):02x}" for _ in "rgb")
            style = replace(style, **{side: colour})
        elif code in (39, 49):
            style = replace(style, **{side: getattr(Style(), side)})
        elif code >= 30:
            style = replace(style, **{side: PALETTE[code % 10 + 8 * (code >= 90)]})
    return style


def shapes(text: str, style: Style, x: int, y: int) -> Iterator[str]:
    ink, paper = (style.paper, style.ink) if style.reverse else (style.ink, style.paper)
    faint = ' opacity=".65"' * style.dim
    if paper != PAPER:
        yield f'<rect x="{x}" y="{y}" width="{len(text) * WIDTH}" height="{HEIGHT}" fill="{paper}"/>'
    for table, thickness in ((LIGHT, 1), (HEAVY, 2)):
        arms = [(at, side) for at, char in enumerate(text) for side in table.get(char, "")]
        if path := "".join(f"M{x + (at + 0.5) * WIDTH} {y + HEIGHT / 2}{SIDES[side]}" for at, side in arms):
            yield f'<path d="{path}" stroke="{ink}" stroke-width="{thickness}"{faint}/>'
    look = ' font-weight="bold"' * style.bold + ' text-decoration="underline"' * style.underline + faint
    for word in re.finditer(f"[^ {''.join(LIGHT | HEAVY)}]+", text):
        place = f'x="{x + word.start() * WIDTH}" y="{y + 14}" textLength="{len(word[0]) * WIDTH}"'
        yield f'<text {place} fill="{ink}"{look}>{escape(word[0])}</text>'


def svg(capture: str) -> str:
    width, height, style, drawn = COLUMNS * WIDTH + 2 * MARGIN, ROWS * HEIGHT + 2 * MARGIN, Style(), []
    for row, line in enumerate(capture.splitlines()):
        column = 0
        for at, piece in enumerate(re.split(r"\x1b\[([\d;]*)m", line)):
            if at % 2:
                style = restyle(style, (int(code or 0) for code in piece.split(";")))
            else:
                drawn += shapes(piece, style, MARGIN + column * WIDTH, MARGIN + row * HEIGHT)
                column += len(piece)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
            ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="15" shape-rendering="crispEdges">',
            "<title>Sightline asks whether to approve a write that rests on a sample</title>",
            f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>',
            *drawn,
            "</svg>\n",
        ]
    )


def capture(binary: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        env.update(SIGHTLINE_HOME=folder, LANG="C.UTF-8")

        def tmux(*words: str) -> str:
            command = ["tmux", "-u", "-f", os.devnull, "-S", f"{folder}/tmux", *words]
            return subprocess.run(command, env=env, check=True, capture_output=True, encoding="utf-8").stdout

        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), str(binary), "demo")
        try:
            for _ in range(10):
                time.sleep(1.5)
                if "APPROVE" in tmux("capture-pane", "-p"):
                    return tmux("capture-pane", "-p", "-e", "-N")
                tmux("send-keys", "Space")
            raise SystemExit(f"The demo did not reach its approval screen:\n{tmux('capture-pane', '-p')}")
        finally:
            tmux("kill-session")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    picture = svg(capture(parser.parse_args().binary.resolve()))
    (Path(__file__).resolve().parents[1] / "docs/screen.svg").write_text(picture, encoding="utf-8")

#!/usr/bin/env python3
"""Time a Sightline binary, and the peers if they are installed. Linux only. docs/speed.md has the method."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

sys.dont_write_bytecode = True
import peers  # noqa: E402
import scale  # noqa: E402
from rig import Setting  # noqa: E402

PARTS: dict[str, Callable[[Setting], None]] = {part.__name__: part for part in [*peers.PARTS, *scale.PARTS]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of sightline")
    parser.add_argument(
        "--peers", type=Path, metavar="DIR", help="a folder for the peers, which are installed there if missing"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    if args.peers:
        peers.install(args.peers)
    print("| Work | Measured |\n|---|---|", flush=True)
    for part in args.only:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(SIGHTLINE_HOME=f"{folder}/state", HOME=folder, TERM="xterm-256color", DO_NOT_TRACK="1")
            os.environ.update(NO_PROXY="127.0.0.1", no_proxy="127.0.0.1")
            PARTS[part](Setting(str(args.binary.resolve()), args.peers and args.peers.resolve(), Path(folder)))
    print(f"Load average at the end: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores", file=sys.stderr)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Runs the client scenarios that the official MCP conformance suite requires against a sightline binary.

    npm install --prefix DIR @modelcontextprotocol/conformance@0.2.0-alpha.12
    tests/interop/conformance.py target/debug/sightline DIR [SCENARIO...]

Needs Linux, Node 22 or later, `unshare` and `ip`. The suite's mocks listen on every interface,
so the run takes place in a network namespace that has only loopback.
The suite skips the checks of requests that the command line never sends, such as prompts/get.
Exits 1 if a scenario fails that is not in KNOWN_FAILURES, or if one that is in it passes.
"""

import argparse
import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

REVISIONS = ("2025-11-25", "2026-07-28")
DRIVER = Path(__file__).resolve().with_name("conformance_driver.py")
ISOLATED = "CONFORMANCE_IS_ISOLATED"

# Required scenarios that cannot pass, each with the reason. There are none.
KNOWN_FAILURES: dict[str, str] = {}


@dataclass
class Result:
    scenario: str
    passed: bool
    statuses: list[str]
    report: str


def isolate() -> None:
    """Starts this script again in a network namespace of its own."""
    if ISOLATED not in os.environ:
        os.environ[ISOLATED] = "1"
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *inside])
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("The network namespace has an interface other than loopback.")
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]


def required(suite: Path, revision: str) -> list[str]:
    text = (suite / "requirements" / f"{revision}.yaml").read_text()
    return re.findall(r"^ +- (\S+)", re.split(r"^\w+:", text.split("\nclient:")[1], flags=re.M)[0], re.M)


def run(suite: Path, revision: str, scenario: str) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        command = ["node", str(suite / "dist" / "index.js"), "client", "--scenario", scenario]
        command += ["--spec-version", revision, "--output-dir", folder]
        command += ["--command", f"exec {shlex.join([sys.executable, str(DRIVER)])}"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        checks = [check for path in Path(folder).rglob("checks.json") for check in json.loads(path.read_text())]
        said = "".join(path.read_text() for path in Path(folder).rglob("stderr.txt"))
    statuses = [check["status"] for check in checks]
    faults = [
        f"{check['status']} {check['id']}: {check.get('errorMessage') or check['description']}"
        for check in checks
        if check["status"] in ("FAILURE", "WARNING")
    ]
    passed = done.returncode == 0 and "SUCCESS" in statuses and not faults
    return Result(scenario, passed, statuses, "\n".join([*faults, (said or done.stderr)[-1200:]]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path, help="the sightline binary")
    parser.add_argument("prefix", type=Path, help="the folder whose node_modules holds the suite")
    parser.add_argument("scenarios", nargs="*", help="run only these")
    args = parser.parse_args()
    suite = args.prefix.resolve() / "node_modules" / "@modelcontextprotocol" / "conformance"
    plan = {revision: required(suite, revision) for revision in REVISIONS}
    if unknown := set(args.scenarios).difference(*plan.values()):
        parser.error(f"no revision requires {', '.join(sorted(unknown))}")
    isolate()
    os.environ["SIGHTLINE"] = str(args.binary.resolve(strict=True))
    surprises = 0
    for revision, scenarios in plan.items():
        chosen = [name for name in scenarios if not args.scenarios or name in args.scenarios]
        with ThreadPoolExecutor(2) as pool:
            results = [job.result() for job in [pool.submit(run, suite, revision, name) for name in chosen]]
        for result in results:
            reason = KNOWN_FAILURES.get(result.scenario)
            note = f" (listed as a known failure: {reason})" if reason else ""
            print(f"{'pass' if result.passed else 'FAIL'} {revision} {result.scenario}{note}")
            if result.passed == bool(reason):
                surprises += 1
                print(result.report)
        statuses = [status for result in results for status in result.statuses]
        counts = ", ".join(f"{statuses.count(s)} {s.lower()}" for s in ("SUCCESS", "FAILURE", "WARNING", "SKIPPED"))
        print(f"{revision}: {sum(r.passed for r in results)} of {len(results)} scenarios; checks: {counts}", flush=True)
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())

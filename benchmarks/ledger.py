"""Times `aeval aice` on a large ledger, beside the same commands on a ledger with one rating.

python benchmarks/ledger.py [AGENTS [RATINGS]]
"""

import random
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from aeval.aice.ledger import CACHE, open_ledger
from aeval.aice.records import DOMAINS, Identity, ModelSetting, Rating

RATE = ["rate", "agent-0", "--domain", "TECH", "--result", "correct"]


def fill(folder, agents, ratings):
    chance = random.Random(1)
    with open_ledger(folder) as ledger:
        members = [
            ledger.register(
                f"agent-{n}", Identity(runtime=ModelSetting(f"model-{n % 3}"), evaluated_by="owner")
            )
            for n in range(agents)
        ]
        for number in range(ratings):
            severity = chance.choice([None] * 8 + ["leve", "grave"])
            rating = Rating(
                id=f"{number:020x}", domain=chance.choice(DOMAINS), severity=severity, note="x" * 40
            )
            members[number % agents].rate(rating, f"2026-01-{1 + number * 28 // ratings:02}T00:00:00.000Z")


def cpu_seconds():
    """Each command is one thread, so this is its wall time less whatever else the machine was doing."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def seconds(folder, arguments, *, cold):
    times = []
    for _ in range(7):
        if cold:
            (folder / CACHE).unlink()
        started = cpu_seconds()
        command = [sys.executable, "-m", "aeval", "aice", "--ledger", folder, *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(cpu_seconds() - started)
    return statistics.median(times)


def main(agents=1000, ratings=100_000):
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        fill(small, 1, 1)
        fill(large, agents, ratings)
        print(f"{ratings} ratings over {agents} agents; CPU time, median of 7")
        for name, arguments, cold in (
            ("rate", RATE, False),
            ("pool", ["pool"], False),
            ("pool KEY members", ["pool", "model-0|off", "members"], False),
            ("pool, rebuilding from the logs", ["pool"], True),
        ):
            base, timed = (seconds(folder, arguments, cold=cold) for folder in (small, large))
            print(f"{name:32} {timed:.2f} s, {timed / base:.1f} times the small ledger's")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Runs the smaller cases of llama.cpp's test-backend-ops under `swell exec`.

backend_ops.py SWELL PROGRAM GPU CASES_FOR_EACH_OPERATION [OPERATION...]
"""

import collections
import csv
import math
import random
import re
import subprocess
import sys

SWELL, PROGRAM, GPU, MOST, *OPERATIONS = sys.argv[1:]
COMMAND = [SWELL, "exec", "--mcpu", GPU, "--max-instructions", "20000000", PROGRAM]
# The parameters whose product is the work of a case, and the most work. Others go by their largest shape.
WORK = {
    "MUL_MAT": ("m n k bs nr", 1e7),
    "MUL_MAT_ID": ("m n k n_mats", 2e7),
    "MUL_MAT_VEC_FUSION": ("m n k n_mats", 2e7),
    "OUT_PROD": ("m n k bs nr", 1e7),
    "FLASH_ATTN_EXT": ("hsk nh nr23 kv nb", 4e6),
}
MOST_ELEMENTS = 1e5


def is_small(operation: str, text: str) -> bool:
    pairs = re.findall(r"(\w+)=(\[[\d,]+\]|\d+\b)", text)
    sizes = {name: math.prod(map(int, re.findall(r"\d+", value))) for name, value in pairs}
    if operation in WORK:
        names, most = WORK[operation]
        return math.prod(sizes.get(name, 1) for name in names.split()) <= most
    return (
        math.prod(sorted(sizes.values())[-2:]) <= 30 * MOST_ELEMENTS
        and max(sizes.values(), default=0) <= MOST_ELEMENTS
    )


def run(cases: list[str]) -> None:
    """A fault ends the program, so the cases are run again in halves."""
    done = subprocess.run(
        [*COMMAND, "-b", "ROCm0", "-o", ",".join(cases)], capture_output=True, text=True, check=False
    )
    passed = set(re.findall(r"^  (.*\)): .*OK", done.stdout, re.MULTILINE))
    counts["passed"] += len(passed.intersection(cases))
    # The CPU is the reference, and lacks some.
    unsupported = set(re.findall(r"^  (.*\)): not supported", done.stdout, re.MULTILINE))
    counts["no reference"] += len(unsupported.intersection(cases))
    rest = [case for case in cases if case not in passed | unsupported]
    if len(cases) > 1:
        for half in filter(None, [rest[: len(rest) // 2], rest[len(rest) // 2 :]]):
            run(half)
    elif rest and "20000000" in done.stderr.replace(",", ""):
        counts["too long"] += 1
    elif rest:
        counts["failed"] += 1
        causes = re.findall(r"error.*|.*ERR.*|.*mismatch.*|.*NaN.*", done.stderr + done.stdout)
        print(f"failed: {rest[0]}: {' '.join(causes[:1])[:400]}", flush=True)


counts, by_operation = collections.Counter(), collections.defaultdict(set)
listing = subprocess.run(
    [*COMMAND, "support", "-b", "ROCm0", "--output", "csv"], capture_output=True, text=True, check=True
)
for row in csv.DictReader(listing.stdout.splitlines()):
    operation, text = row["op_name"], row["op_params"]
    if row["supported"] == "1" and operation in (OPERATIONS or [operation]):
        if is_small(operation, text):
            by_operation[operation].add(f"{operation}({text})")
        else:
            counts["too large"] += 1
random.seed(0)
for cases in by_operation.values():
    chosen = random.sample(sorted(cases), min(int(MOST), len(cases)))
    counts["not drawn"] += len(cases) - len(chosen)
    for start in range(0, len(chosen), 100):
        run(chosen[start : start + 100])
print(f"test-backend-ops on {GPU}, {len(by_operation)} operations:", dict(counts))
sys.exit(counts["failed"] > 0 or counts["passed"] == 0)

"""The yardstick's Markdown tables: one backend, the subject, against its peers."""

import math
from dataclasses import dataclass
from statistics import geometric_mean

Row = dict[str, str]

_DEFAULTS = {"fp32", "rmsprop", "learning_rate=0.001", "seed=42"}
_FIRST = ["cudnn", "onednn", "torch", "torch-compile", "jax"]  # the order of a file's backends
_PYTORCH = ("torch", "torch-compile")


def _number(row: Row, column: str) -> float | None:
    try:
        return float(row[column]) if row.get(column) else None
    except ValueError:
        raise ValueError(f"{row['case']} on {row['backend']}: {column} is '{row[column]}'") from None


def _cell(value: float | None, template: str) -> str:
    return "" if value is None else template.format(value)


def _milliseconds(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def _mebibytes(size: float | None) -> str:
    return "" if size is None else f"{size / 2**20:.{0 if size >= 10 * 2**20 else 2}f}"


def _print_table(headings: list[str], lines: list[list[str]]) -> None:
    for cells in (headings, ["---", *["---:"] * (len(headings) - 1)], *lines):
        print("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    print()


@dataclass
class CaseRows:
    """One case on every backend."""

    name: str
    rows: dict[str, Row]
    subject: str
    time_column: str

    def time_ms(self, backend: str) -> float | None:
        row = self.rows.get(backend, {})
        return _number(row, self.time_column) if row.get("status") == "ok" else None

    def same_work(self, peer: str) -> bool:
        ours, theirs = self.rows[self.subject], self.rows[peer]
        losses = [_number(row, "loss") or math.nan for row in (ours, theirs)]
        return math.isclose(*losses, rel_tol=1e-4 if ours.get("precision") == "fp32" else 5e-2)

    def speedup(self, *peers: str) -> float | None:
        """Over the fastest of these peers. There is none unless all of them ran the same model."""
        ours, *theirs = (self.time_ms(backend) or 0 for backend in (self.subject, *peers))
        return min(theirs) / ours if ours and all(theirs) and all(map(self.same_work, peers)) else None

    def why_not_compared(self, peer: str) -> str:
        """Why there is no speedup."""
        for backend in (self.subject, peer):
            if backend not in self.rows:
                return f"{backend} has no row"
            if not self.time_ms(backend):
                return f"{backend} is {self.rows[backend]['status']}: {self.rows[backend].get('message')}"
        return f"the losses of {self.subject} and {peer} differ"


def _print_times(groups: list[CaseRows], backends: list[str], baselines: dict[str, tuple[str, ...]]) -> None:
    lines = []
    for group in groups:
        times = [_milliseconds(time) if (time := group.time_ms(each)) else "" for each in backends]
        speedups = [_cell(group.speedup(*peers), "{:.2f}") for peers in baselines.values()]
        utilisation = _number(group.rows.get(group.subject, {}), "utilisation")
        lines.append([group.name, *times, *speedups, _cell(utilisation, "{:.0%}")])
    means = []
    for peers in baselines.values():
        found = [speedup for group in groups if (speedup := group.speedup(*peers))]
        share = "" if len(found) == len(groups) else f" ({len(found)} of {len(groups)} cases)"
        means.append(f"**{geometric_mean(found):.2f}**{share}" if found else "")
    lines.append(["**Geometric mean**", *[""] * len(backends), *means, ""])
    times = [f"{backend}, ms" for backend in backends]
    _print_table(
        ["Case", *times, *(f"Speedup over {name}" for name in baselines), "Median utilisation"], lines
    )


def _print_memory(groups: list[CaseRows], backends: list[str]) -> None:
    def resident(row: Row) -> str:
        peak, idle = _number(row, "resident_bytes"), _number(row, "idle_resident_bytes")
        return f"{_mebibytes(peak)} (+{_mebibytes(peak - idle)})" if peak and idle else ""

    def own(row: Row) -> str:
        return _mebibytes(_number(row, "memory_bytes"))

    columns = [(f"{each} resident", each, resident) for each in backends]
    columns += [(f"{each} `memory_bytes`", each, own) for each in backends]
    columns.sort(key=lambda column: backends.index(column[1]))
    filled = {name: [show(c.rows.get(backend, {})) for c in groups] for name, backend, show in columns}
    filled = {name: cells for name, cells in filled.items() if any(cells)}
    if filled:
        print("Memory in MiB: each worker's peak resident size, and its growth from before the load.\n")
        lines = zip([group.name for group in groups], *filled.values(), strict=True)
        _print_table(["Case", *filled], list(map(list, lines)))


def _print_platforms(groups: list[CaseRows], backends: list[str]) -> None:
    lines = []
    for row in (group.rows[each] for each in backends for group in groups if each in group.rows):
        line = [row.get(column, "") for column in ("backend", "device", "threads", "library", "precision")]
        line += [_cell(_number(row, each), "{:.0f}") for each in ("peak_gflops_per_s", "bandwidth_gb_per_s")]
        if row["status"] == "ok" and line not in lines:
            lines.append(line)
    _print_table(["Backend", "Device", "Threads", "Library", "Precision", "Peak GFLOP/s", "GB/s"], lines)


def _print_verdict(groups: list[CaseRows], peers: list[str], within_percent: float | None) -> bool:
    pairs = [(group, peer, group.speedup(peer)) for group in groups for peer in peers]
    gaps = {
        f"- Not compared: {c.name}: {c.why_not_compared(peer)}." for c, peer, speedup in pairs if not speedup
    }
    found = sorted((speedup, group.name, peer) for group, peer, speedup in pairs if speedup)
    for speedup, name, peer in found[:1]:
        print(f"- Worst case against any peer: {speedup:.2f}, against {peer} on {name}.")
    limit = math.inf if within_percent is None else 1 + within_percent / 100
    slow = [
        f"- Too slow: {name} takes {1 / speedup - 1:.1%} longer than on {peer}."
        for speedup, name, peer in found
        if 1 / speedup > limit
    ]
    print(*slow, *sorted(gaps), sep="\n")
    return not gaps and not slow


def _group_by_case(rows: list[Row], subject: str, time_column: str) -> list[CaseRows]:
    cases: dict[str, dict[str, Row]] = {}
    for row in rows:
        if cases.setdefault(row["case"], {}).setdefault(row["backend"], row) is not row:
            raise ValueError(f"{row['case']} has two rows of {row['backend']}")
    return [
        CaseRows(
            " ".join(part for part in case.split("/") if part not in _DEFAULTS), each, subject, time_column
        )
        for case, each in cases.items()
    ]


def print_tables(rows: list[Row], backends: list[str], median: bool, within_percent: float | None) -> bool:
    """Returns whether every case was compared and none was too slow. No `backends` means all in the rows."""
    present = {row["backend"] for row in rows}
    backends = backends or [each for each in _FIRST if each in present] + sorted(present - set(_FIRST))
    if len(backends) < 2 or not present.issuperset(backends):
        raise ValueError(f"two backends or more must be compared, of: {', '.join(sorted(present)) or 'none'}")
    subject, *peers = backends
    baselines: dict[str, tuple[str, ...]] = {peer: (peer,) for peer in peers}
    if set(_PYTORCH) <= set(peers):
        baselines["the faster PyTorch"] = _PYTORCH

    passed = True
    rows = [row for row in rows if row["backend"] in backends]
    for threads in list(dict.fromkeys(row["threads"] for row in rows if row.get("threads"))) or [""]:
        own = [row for row in rows if row.get("threads", "") in (threads, "")]  # a GPU has no thread count
        groups = _group_by_case(own, subject, "step_ms" if median else "step_ms_min")
        sample = "median" if median else "fastest"
        print(
            f"The time of a step in the {sample} sample. A speedup above 1 means that {subject} is faster.\n"
        )
        _print_times(groups, backends, baselines)
        _print_memory(groups, backends)
        _print_platforms(groups, backends)
        passed &= _print_verdict(groups, peers, within_percent)
    return passed

"""What bench.speed finds: kept as JSON, and shown as a table."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.table import duration, markdown, times


@dataclass
class Result:
    workload: str
    unit: str  # what the times are of: a "step" or a "run"
    target: float
    kiln: float | None = None
    unfused: float | None = None
    peers: dict[str, float] = field(default_factory=dict)
    peak_share: float | None = None
    peak_bytes: int | None = None
    accurate: bool = True  # false if the accuracy that is part of the target was not reached
    note: str = ""
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def peer(self) -> str | None:
        return min(self.peers, key=self.peers.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        return self.peers[self.peer] / self.kiln if self.peer and self.kiln else None

    def cells(self) -> dict[str, str]:
        met = self.accurate and (self.ratio or 0) >= self.target
        return {
            "Workload": self.workload,
            "Time of a": self.unit,
            "Kiln:": duration(self.kiln),
            "Unfused:": duration(self.unfused),
            "Fastest peer": self.peer or "–",
            "Its time:": duration(self.peers.get(self.peer or "")),
            "Ratio:": times(self.ratio),
            "Target": f"{self.target:g}× {'' if self.ratio is None else 'met' if met else 'missed'}",
            "Of peak:": f"{self.peak_share:.0%}" if self.peak_share else "–",
            "Memory:": f"{self.peak_bytes / 1e6:.0f} MB" if self.peak_bytes else "–",
        }


@dataclass
class Results:
    machine: str
    method: str
    rows: list[Result]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n", "utf-8")

    @staticmethod
    def load(path: Path) -> "Results":
        fields = json.loads(path.read_text("utf-8"))
        return Results(fields["machine"], fields["method"], [Result(**row) for row in fields["rows"]])

    def table(self) -> str:
        """Without the columns that are empty, and with each note and failure below."""
        cells = [row.cells() for row in self.rows]
        head = [name for name in cells[0] if any(row[name] != "–" for row in cells)]
        notes = [f"- {row.workload}: {row.note}" for row in self.rows if row.note]
        notes += [f"- {row.workload}: {who} FAILED: {why}" for row in self.rows for who, why in row.failures.items()]
        return "\n".join([markdown(head, ([row[name] for name in head] for row in cells)), "", *notes]).strip()

"""Draw the results of bench.speed as an SVG bar chart: how many times faster Kiln is than the fastest peer."""

import argparse
from html import escape
from pathlib import Path

from bench.results import Results
from bench.table import duration, times

WIDTH, TOP, ROW, LEFT, LONGEST = 860, 70, 30, 225, 290  # pixels; LEFT is where the bars start
TITLES = {
    "softmax": "Softmax regression",
    "softmax-fashion": "Softmax, Fashion-MNIST",
    "mlp": "Multi-layer perceptron",
    "mlp-fashion": "Perceptron, Fashion-MNIST",
    "cnn": "Convolutional net",
    "probe": "Linear probe, 1,000 classes",
    "sweep": "Sweep of 64 models",
    "to99": "Training to 99% on MNIST",
    "whole": "The tutorial, start to exit",
}
FRAMEWORKS = {"jax": "JAX", "torch": "PyTorch", "numpy": "NumPy", "tensorflow": "TensorFlow"}

# An image is told the reader's scheme, which need not be the page's, so the chart brings its own background.
STYLE = """
text { font: 14px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.bold { font-weight: 600 } .title { font-size: 17px } .small { font-size: 12.5px; fill: #59636e }
.page { fill: #fff; stroke: #d1d9e0 } .bar { fill: #d9620f } line { stroke: #59636e; stroke-dasharray: 3 3 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .small { fill: #9198a1 } line { stroke: #c5ccd3 }
  .page { fill: #0d1117; stroke: #3d444d } .bar { fill: #e8782a }
}
"""


def text(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{style}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(results: Results) -> str:
    rows = [(row, row.peer, row.ratio) for row in results.rows if row.peer and row.ratio]
    if not rows:
        raise SystemExit("no workload has a time for both Kiln and a peer")
    unit, bottom = LONGEST / max(1, *(ratio for _, _, ratio in rows)), TOP + ROW * len(rows)
    title = "Kiln's training speed, as a multiple of the fastest framework's"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 34}" width="{WIDTH}" role="img">',
        f"<title>{title}</title><style>{STYLE}</style>",
        f'<rect class="page" x="0.5" y="0.5" width="{WIDTH - 1}" height="{bottom + 33}" rx="8"/>',
        text(20, 32, title, "bold title"),
        text(20, 52, f"{results.machine}; float32", "small"),
    ]
    for i, (row, peer, ratio) in enumerate(rows):
        y = TOP + ROW * i
        both = f"{duration(row.kiln)} vs {FRAMEWORKS[peer.split('-')[0]]}'s {duration(row.peers[peer])} a {row.unit}"
        parts += [
            text(LEFT - 10, y + 20, TITLES.get(row.workload, row.workload), anchor="end"),
            f'<rect class="bar" x="{LEFT}" y="{y + 5}" width="{ratio * unit:.1f}" height="20" rx="2"/>',
            text(LEFT + max(ratio, 1) * unit + 7, y + 20, times(ratio), "bold"),
            text(WIDTH - 20, y + 20, both, "small", "end"),
        ]
    parts += [
        f'<line x1="{LEFT + unit:.1f}" x2="{LEFT + unit:.1f}" y1="{TOP}" y2="{bottom + 5}"/>',
        text(LEFT + unit, bottom + 20, "1×: the fastest framework", "small", "middle"),
    ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="from bench.speed --json")
    parser.add_argument("svg", type=Path)
    args = parser.parse_args()
    args.svg.parent.mkdir(exist_ok=True)
    args.svg.write_text(draw(Results.load(args.results)), "utf-8")


if __name__ == "__main__":
    main()

"""Run the named suites, or all, and rewrite their tables and the plot in docs/."""

import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import matplotlib.pyplot as plt

import knn_search
from benchmarks import accuracy, business, coverage, models, processes, search, study
from benchmarks.harness import Result

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
SUITES: dict[str, Callable[[], Iterator[Result]]] = {
    "search": search.run,
    "manhattan": lambda: search.run("manhattan"),
    "shapes": lambda: search.run("shapes"),
    "classifiers": models.classifiers,
    "estimators": models.estimators,
    "options": models.options,
    "tensor": study.tensor,
    "recommend": study.recommending,
    "weights": models.attribute_weights,
    "first-calls": processes.first_calls,
    "awkward": processes.awkward_tables,
    "tables": processes.tables,
}
STUDIES = {
    "accuracy": accuracy.run,
    "business": business.accuracy,
    "growth": business.growth,
    "coverage": coverage.run,
}


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def line(result: Result) -> str:
    against = ["", "", ""]
    if "peer" in result:
        ratio = result["theirs"] / result["ours"]
        against = [result["peer"], duration(result["theirs"]), f"{ratio:.1f}×"]
    cells = [result["job"], duration(result["ours"]), *against, result.get("note", "")]
    return f"| {' | '.join(cells)} |"


def plot(results: list[Result]) -> None:
    figure, axes = plt.subplots(figsize=(8, 0.28 * len(results) + 1), layout="constrained")
    bars = axes.barh(
        [r["job"] for r in results], [r["theirs"] / r["ours"] for r in results], color="#0072B2"
    )
    axes.bar_label(bars, fmt="%.1f×", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(
        title="nearest against the fastest peer",
        xlabel="the peer's time / ours",
        ylabel="rows × queries × columns",
    )
    axes.margins(x=0.1, y=0.01)
    axes.invert_yaxis()
    figure.savefig(PAGE.with_name("performance.png"), dpi=100)


def timings(name: str) -> Iterator[str]:
    yield "| Job | Ours | Fastest peer | Its time | Ratio | Note |"
    yield "|---|--:|---|--:|--:|---|"
    results = []
    for result in SUITES[name]():
        results.append(result)
        print(line(result), flush=True)
        yield line(result)
    if name == "search":
        plot(results)


def main() -> None:
    warnings.filterwarnings("ignore", module="daal4py")  # once for every threaded call
    knn_search.warm_up()
    for name in sys.argv[1:] or [*SUITES, *STUDIES]:
        lines = STUDIES[name]() if name in STUDIES else timings(name)
        table = "\n".join([f"<!-- {name} -->", "", *lines, "", "<!-- end -->"])
        for page in PAGE.parent.glob("*.md"):
            text = page.read_text("utf-8")
            page.write_text(
                re.sub(f"<!-- {name} -->.*?<!-- end -->", table, text, flags=re.S), "utf-8"
            )


if __name__ == "__main__":
    main()

"""The sentence that tells an operator what a review has found."""

from collections.abc import Sequence

from duckrough.errors import shown
from duckrough.search.drift.verdict import Verdict

_MOST_NAMED = 8


def describe(
    verdict: Verdict,
    added: list[str],
    removed: list[str],
    moved: list[str],
    scores: tuple[float, float, float],
) -> str:
    """`scores`: of the old answer at the last change, of the old answer now, and of the new one."""
    before, after, new = (f"{round(score, 3) + 0:.3f}" for score in scores)
    course, names = f"went from {before} to {after}", verdict.attributes
    changes = [
        f"{verb} {listed(part)}" for verb, part in (("added", added), ("removed", removed)) if part
    ]
    if changes:
        cause = "What predicts has changed" if verdict.is_drifted else "The source has grown"
        ending = f"the new one scores {new}" if names else "no column predicts now"
        return f"{cause}: {'; '.join(changes)}; the old answer's score {course}, and {ending}."
    if verdict.is_drifted:
        rows = f"the latest {verdict.latest:,} rows" if verdict.latest else "the current rows"
        return (
            f"The answer, {listed(names)}, predicts {rows} worse than the earlier ones: "
            f"its score {course}, and no other column does better so far."
        )
    reason = f", as the values of {listed(moved)} have moved" if moved else ""
    return f"No change: the answer is still {listed(names)}, and its score {course}{reason}."


def listed(names: Sequence[str]) -> str:
    words = [shown(name) for name in names[:_MOST_NAMED]] or ["empty"]
    if len(names) > _MOST_NAMED:
        words.append(f"{len(names) - _MOST_NAMED} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))

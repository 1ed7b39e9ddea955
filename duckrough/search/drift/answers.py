"""What a tracked answer becomes. It changes no more than it must, as each change is an alert."""

from duckrough.search.drift.comparison import CLEAR, NOTICEABLE, in_terms_of
from duckrough.search.drift.reading import Reading
from duckrough.search.drift.side import Recipe, Side

_OF_USE = 1.5  # In standard errors.


def with_new_causes(old: list[str], later: Reading) -> list[str]:
    """The answer, and what predicts the objects from after a change.

    The earlier objects would drown that. They also keep the old attributes in use for now.
    """
    if later.shortage is not None or set(later.selected) <= set(old):
        return old
    side = Side(later.sample, later.setting)
    new, _ = in_terms_of(side, side.recipe(later.selected), old)
    lead = side.lead(new, side.recipe(old))
    if lead.strength < CLEAR or lead.value < side.smallest_change * side.score(new).value:
        return old
    added = [
        name
        for name in new.names
        if name not in old and side.importance(new, name).strength > CLEAR
    ]
    most = later.setting.options.max_attributes or len(old) + len(added)
    return old[: most - len(added)] + added


def without_faded(side: Side, old: list[str], later: Reading) -> list[str]:
    """Less what does not predict the later objects, once all of it is of no use on any."""
    whole = rest = side.recipe(old)
    for name in set(old) - set(later.selected):
        rest = rest.replaced(name)
    return old if side.lead(whole, rest).strength > _OF_USE else list(rest.names)


def renewed(side: Side, old: list[str], fresh: list[str]) -> list[str]:
    """A fresh selection, less newcomers that may be chance or that an old attribute equals."""
    recipe = new = in_terms_of(side, side.recipe(fresh), old, tolerance=0)[0]
    for name in reversed(new.names):
        shorter = recipe.replaced(name)
        if name not in old and side.lead(new, shorter).strength < NOTICEABLE:
            recipe = shorter
    return list(recipe.names)


def pruned(side: Side, old: Recipe, new: Recipe) -> list[str]:
    """The answer, less what has lost its use."""
    recipe = old
    for name in reversed([name for name in old.names if name not in new.names]):
        # At a given radius even noise may help, by narrowing too wide a neighbourhood.
        if side.setting.has_delta or side.importance(recipe, name).strength < _OF_USE:
            recipe = recipe.replaced(name)
    return list(recipe.names)

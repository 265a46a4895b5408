"""Binds a new shape without a search, the way that earlier shapes were bound.

A recipe says which size or stride of the tensors each parameter gets. It is only a guess, so the
launch that it gives must meet the same kind of conditions as one that was searched for.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from resass.arguments import ELEMENT_BYTES, Arguments
from resass.binding import Binding, Layout, Spread, bind, confirm, sizes_of
from resass.runtime import BadArgument

_MOST_RECIPES = 4


def _features(arguments: Arguments, layouts: Sequence[Layout]) -> list[int]:
    """Each value that the search can give a parameter, in an order that holds for all shapes."""
    features = list(sizes_of(arguments, layouts))
    for view, layout in zip(arguments.views, layouts, strict=True):
        for size, stride in zip(layout.shape[:3], layout.strides, strict=False):
            # An axis of one item can have any stride, and a tensor map can't.
            if size == 1 and view.width > 1 and (stride == 0 or stride % 8):
                stride = layout.shape[3]
            features += (stride, stride * ELEMENT_BYTES[view.type])
    return features


def _telling_layouts(arguments: Arguments) -> list[Layout]:
    """With no two sizes or strides alike, except where outputs always have them so."""
    layouts = []
    for gap, view in enumerate(arguments.views, 1):
        is_keyed = view.role in ("key", "value")
        heads, length = (2, 11) if is_keyed else (14, 5)
        length *= arguments.block_rows
        if view.width > 1:
            by_head = view.width + 8 * gap
            by_row = heads * by_head + 8
            strides = (length * by_row + 8, by_head, by_row, 1)
        else:
            strides = (heads * length, length, 1, 1)
        layouts.append(Layout((3, heads, length, view.width), strides))
    return layouts


@dataclass(frozen=True)
class _Recipe:
    spread: Spread
    sources: dict[int, list[int]]
    """By offset: the places of the features that the parameter has always been equal to."""

    def narrowed(self, other: "_Recipe") -> "_Recipe | None":
        """What both have in common, if that still gives each parameter."""
        if self.spread is not other.spread or self.sources.keys() != other.sources.keys():
            return None
        common = {
            at: [n for n in own if n in other.sources[at]] for at, own in self.sources.items()
        }
        return replace(self, sources=common) if all(common.values()) else None


class Recipes:
    """For calls with one mask, that give the same parameters and the same values for flags."""

    def __init__(
        self, arguments: Arguments, causal: bool | None, spreads: Sequence[Spread], is_banded: bool
    ) -> None:
        self._arguments, self._causal = arguments, causal
        self._spreads, self._is_banded = spreads, is_banded
        self._known: list[_Recipe] | None = None

    def bind(self, layouts: Sequence[Layout], given: Mapping[int, int]) -> Binding:
        """As `binding.bind`."""
        if self._known is None:
            self._known = []
            # A kernel that takes no such shape is learnt from its calls.
            with contextlib.suppress(BadArgument):
                self._search(_telling_layouts(self._arguments), given)
        features = _features(self._arguments, layouts)
        for recipe in self._known:
            integers = {at: features[places[0]] for at, places in recipe.sources.items()}
            integers.update(given)
            if binding := confirm(
                self._arguments, layouts, self._causal, integers, recipe.spread, self._is_banded
            ):
                return binding
        return self._search(layouts, given)

    def _search(self, layouts: Sequence[Layout], given: Mapping[int, int]) -> Binding:
        binding = bind(
            self._arguments, layouts, self._causal, given, self._spreads, self._is_banded
        )
        features = _features(self._arguments, layouts)
        sources = {
            at: [place for place, feature in enumerate(features) if feature == value]
            for at, value in binding.integers.items()
            if at not in given
        }
        if all(sources.values()):
            self._learn(_Recipe(binding.spread, sources))
        return binding

    def _learn(self, recipe: _Recipe) -> None:
        # The list is replaced and never changed, as other threads may be going through it.
        known = self._known or []
        for index, old in enumerate(known):
            if both := old.narrowed(recipe):
                self._known = [*known[:index], both, *known[index + 1 :]]
                return
        self._known = [*known[: _MOST_RECIPES - 1], recipe]

"""Keeps a long run small in memory. Most of what one trial says, others say too."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable
from typing import Any, NoReturn, TypeVar, cast

from pydantic import BaseModel

from graphchaos.formats.results import Trial
from graphchaos.scenario import Scenario

T = TypeVar("T")
_MOST_REMEMBERED = 2048  # What is rare must not fill the pool.
_AGENTS_OWN = {"input", "inputs", "config", "context", "answers"}  # Any Python object.


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("this value is shared between trials: assign a new one")


class _SharedList(list[Any]):
    __slots__ = ()
    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return list, (list(self),)


class _SharedDict(dict[Any, Any]):
    __slots__ = ()
    update = setdefault = pop = popitem = clear = _refuse
    __setitem__ = __delitem__ = __ior__ = _refuse

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return dict, (dict(self),)


class ValuePool:
    """Gives the same object for equal values. Its lists and dicts cannot be changed."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Any] = {}

    def share_fields(self, model: BaseModel) -> None:
        """The model itself stays its own."""
        vars(model).update({name: self.share(value) for name, value in vars(model).items()})
        stated = model.model_fields_set
        stated = self._known.setdefault((type(model), frozenset(stated)), stated)
        object.__setattr__(model, "__pydantic_fields_set__", stated)

    def share(self, value: T) -> T:
        # A value's parts are shared first, so their ids tell it from others. It keeps them alive.
        made: Any = value
        if type(value) in (str, int):
            key: Hashable = value
        elif type(value) is list:
            made = _SharedList(map(self.share, made))
            key = (list, *map(id, made))
        elif type(value) is dict:
            made = _SharedDict({self.share(k): self.share(v) for k, v in made.items()})
            key = (dict, *map(id, made), *map(id, made.values()))
        elif type(value) is tuple:
            made = tuple(map(self.share, made))
            key = (tuple, *map(id, made))
        elif isinstance(value, BaseModel):
            made = copy.copy(value)
            self.share_fields(made)
            key = (type(value), id(made.model_fields_set), *map(id, vars(made).values()))
        else:
            return value
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        return cast(T, self._known.setdefault(key, made))


def share_settings(scenarios: Iterable[Scenario]) -> None:
    """Only whole settings, and only between scenarios: two equal faults in one are still two."""
    known: dict[Hashable, Any] = {}
    for scenario in scenarios:
        settings, stated = vars(scenario), scenario.model_fields_set
        written = scenario.model_dump(exclude_unset=True, exclude=_AGENTS_OWN)
        for name in settings.keys() - (stated & _AGENTS_OWN):
            key = name, repr(written.get(name)), *scenario.plugins
            if (alike := known.setdefault(key, settings[name])) == settings[name]:
                settings[name] = alike


class _CompactTrial:
    """Reads and is assigned to as a `Trial`, at a tenth of the size."""

    __slots__ = tuple(Trial.model_fields)
    doubts = vars(Trial)["doubts"]

    def __getattr__(self, name: str) -> Any:
        fields = {field: getattr(self, field) for field in self.__slots__}
        return getattr(Trial.model_construct(**fields), name)


def compact(trial: Trial, pool: ValuePool) -> Trial:
    small = _CompactTrial()
    for name in Trial.model_fields:
        setattr(small, name, pool.share(getattr(trial, name)))
    return cast(Trial, small)


def whole(trial: Trial) -> Trial:
    """An ordinary `Trial` that shares nothing, for a caller to keep."""
    return Trial.model_validate(trial.model_dump()) if isinstance(trial, _CompactTrial) else trial

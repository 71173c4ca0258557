"""What a study file may hold. docs/studies.md explains the fields."""

from collections import Counter
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import Annotated, Any, get_origin, get_type_hints

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    create_model,
    field_validator,
    model_validator,
)

from ..checks import require_number, require_version, require_whole_number
from ..evaluation.metrics import Metrics
from ..evaluation.registry import METRICS
from ..guidance.settings import Settings
from ..pipelines.sampling import Sampling
from ..prompt_files.columns import Columns
from .document import Quoted, UnknownField

FORMAT_VERSION = 1
MAX_METHODS = 100


def _checked(check: Callable[[Any], object]) -> AfterValidator:
    return AfterValidator(lambda value: (check(value), value)[1])


def _one_or_more(kind: Any) -> Any:
    listed = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
    return Annotated[list[kind], Field(min_length=1), listed]


def _require_scalar(value: object) -> None:
    if not isinstance(value, str):
        raise ValueError("an input takes one value. Put quotes round text with a colon or a bracket.")


class Section(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, given: Any) -> Any:
        """A blank field is not given."""
        if not isinstance(given, dict):
            return {} if given == "" else given
        if unknown := [name for name in given if name not in cls.model_fields]:
            raise UnknownField(unknown[0], list(cls.model_fields))
        return {name: value for name, value in given.items() if isinstance(value, Quoted) or not _is_blank(value, name)}

    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in type(self).model_fields if name in self.model_fields_set}


def _is_blank(value: object, name: str) -> bool:
    return value in ("", "null") and name != "settings"  # blank settings are the default ones


def _section_of(kind: Any, may_sweep: bool, without: str = "") -> Any:
    """For a dataclass that checks itself. Each field is tried alone, so that an error has its own line."""

    def try_alone(name: str, value: object) -> None:
        kind(**{name: value})

    types, defined = get_type_hints(kind), dict[str, Any]()
    for name in (field.name for field in fields(kind) if field.name != without):
        is_tuple = get_origin(types[name]) is tuple
        one = Annotated[_one_or_more(str), AfterValidator(tuple)] if is_tuple else types[name]
        checked = Annotated[one, _checked(partial(try_alone, name))]  # type: ignore[valid-type]
        defined[name] = (_one_or_more(checked) if may_sweep else checked, None)
    return create_model(kind.__name__, __base__=Section, **defined)


Text = Annotated[str, Field(pattern=r"\S")]
Texts = Annotated[list[Text], Field(min_length=1)]
_KINDS = Discriminator(lambda v: "<list>" if isinstance(v, list) else "<map>" if isinstance(v, dict) else "<file>")
_File = Annotated[Text, Tag("<file>")]
_List = Annotated[Texts, Tag("<list>")]
_Categories = Annotated[dict[str, Annotated[_File | _List, _KINDS]], Tag("<map>")]
_Seed = Annotated[int, _checked(partial(require_whole_number, "A seed", low=0, high=2**63 - 1))]
_Input: Any = _one_or_more(Annotated[Any, _checked(_require_scalar)])
_Figure = Annotated[float, _checked(partial(require_number, "A published figure", low=-1))]
_Strength: Any = _one_or_more(Annotated[float, _checked(partial(require_number, "strength"))])
_Settings, _Scoring = _section_of(Settings, may_sweep=True), _section_of(Metrics, may_sweep=False)
_Sampling = _section_of(Sampling, may_sweep=True, without="seed")


class Source(Section):
    """What a study may say once for all its methods, and each method for itself."""

    workflow: Text | None = None
    set: dict[str, dict[str, _Input]] = {}
    pipeline: Text | None = None
    sampling: _Sampling | None = None  # type: ignore[valid-type]


class MethodSection(Source):
    settings: _Settings | None = None  # type: ignore[valid-type]
    strength: _Strength | None = None
    """Unlike `settings`, it leaves a workflow's other settings as they are."""
    published: dict[str, _Figure] = {}

    @model_validator(mode="after")
    def _one_strength(self) -> "MethodSection":
        if self.strength and "strength" in getattr(self.settings, "model_fields_set", ()):
            raise ValueError("strength is there twice, once within settings; keep one.")
        return self

    @field_validator("published")
    @classmethod
    def _known_metrics(cls, figures: dict[str, float]) -> dict[str, float]:
        if unknown := [name for name in figures if name not in (*METRICS, "seconds")]:
            raise UnknownField(unknown[0], [*METRICS, "seconds"])
        return figures


class Versioned(BaseModel):
    """Read first, since a later version has other fields."""

    format_version: Annotated[
        int, _checked(lambda number: require_version("The study", {"format_version": number}, FORMAT_VERSION))
    ]


class StudySection(Source, Versioned):
    prompts: Annotated[_File | _List | _Categories, _KINDS]
    methods: Annotated[dict[str, MethodSection], Field(min_length=1)]
    columns: Annotated[dict[str, Text], _checked(Columns)] = {}
    title: Text | None = None
    seeds: Annotated[list[_Seed], Field(min_length=1)] = [0]
    baseline: Text | None = None
    scoring: _Scoring = _Scoring()  # type: ignore[valid-type]
    published_in: str = ""
    find_strength: bool = False

    @field_validator("seeds")
    @classmethod
    def _each_once(cls, seeds: list[int]) -> list[int]:
        seed, count = Counter(seeds).most_common(1)[0]
        if count > 1:
            raise ValueError(f"the seed {seed} is there twice.")
        return seeds

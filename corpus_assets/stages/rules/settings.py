"""Settings of the `rules` stage."""

from typing import Any, Literal

from pydantic import Field, field_serializer, model_validator
from pydantic.json_schema import SkipJsonSchema

from corpus_assets.stages.quality.waiver import WaiverSettings
from corpus_assets.stages.rules.limits import Limits
from corpus_assets.stages.rules.presets import PRESETS


class RulesSettings(Limits, WaiverSettings):
    preset: Literal["general", "web", "code", "books", "encyclopedia", "academic", "dialogue", "multilingual"] = (
        "general"
    )
    """The limits to start from; by default, those of the source's domain."""
    by_language: dict[str, Limits] = Field(default_factory=dict)
    """Limits for one language, such as `{zh: {min_chars: 30}}`. They win over those for all languages."""
    explicit_limits: SkipJsonSchema[tuple[str, ...]] = ()
    """The keys that the user wrote, as `NAME` or `LANGUAGE.NAME`. They are never waived. `_apply_preset` sets it."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: Any) -> Any:
        """Merge `values` over the preset. An explicit limit also overrides the preset's per-language values."""
        if not isinstance(values, dict) or not isinstance(values.get("by_language", {}), dict):
            return values
        preset = PRESETS.get(str(values.get("preset")), PRESETS["general"])
        by_language = dict(values.get("by_language", {}))
        explicit_limits = [name for name in values if name in Limits.model_fields]
        for language, overrides in by_language.items():
            explicit_limits += [f"{language}.{name}" for name in overrides] if isinstance(overrides, dict) else []
        for language, limits in preset.by_language.items():
            if isinstance(overrides := by_language.get(language, {}), dict):
                inherited = {name: value for name, value in limits.items() if name not in values}
                by_language[language] = inherited | overrides
        return {**preset.limits, "explicit_limits": sorted(explicit_limits), **values, "by_language": by_language}

    @field_serializer("by_language")
    def _serialize_overrides(self, by_language: dict[str, Limits]) -> dict[str, dict[str, Any]]:
        return {language: limits.model_dump(exclude_unset=True) for language, limits in by_language.items()}

    def get_limit(self, name: str, language: str | None) -> float | None:
        """Return the value of the setting `name` for texts in `language`."""
        overrides = self.by_language.get(language or "")
        return getattr(overrides if overrides is not None and name in overrides.model_fields_set else self, name)

    def is_explicit(self, name: str, language: str | None) -> bool:
        """Return whether the user, and not a preset, set the value of `name` for texts in `language`."""
        return name in self.explicit_limits or f"{language}.{name}" in self.explicit_limits

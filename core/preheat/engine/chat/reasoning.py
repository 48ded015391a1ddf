"""Reconciles how a question asks the model to reason with what its template offers, and what its cache has frozen."""

from dataclasses import dataclass, replace

from preheat import phrases
from preheat.conversation import ReasoningOffer
from preheat.engine.chat.template import Mode, Template

_REMEDY = "Rebuild the cache with the setting that you want."


@dataclass(frozen=True)
class Reconciled:
    """With `is_forced`, the prompt is one that the template would never render: its start says otherwise."""

    mode: Mode
    is_forced: bool = False
    notices: tuple[str, ...] = ()


def offer_of(template: Template | None) -> ReasoningOffer:
    if template is None:
        return ReasoningOffer()
    efforts, usual = template.efforts, template.opening(Mode(True))
    return ReasoningOffer(
        can_switch=template.switch is not None,
        thinks_by_default=template.thinks_by_default,
        switch_is_frozen=template.opening(Mode(True)) != template.opening(Mode(False)),
        efforts=efforts,
        effort_is_frozen=len({template.opening(Mode(True, effort)) for effort in (None, *efforts)}) > 1,
        usual_effort=next((each for each in efforts if template.opening(Mode(True, each)) == usual), None),
    )


def for_cache(offer: ReasoningOffer, wanted: Mode) -> Reconciled:
    """The part of `wanted` that goes before the document. The rest is for each question to choose."""
    effort, notices = _offered_effort(offer, wanted.effort)
    thinking = wanted.thinking if offer.switch_is_frozen else None
    if effort and offer.switch_is_frozen and thinking is None:
        thinking = True
    return Reconciled(Mode(thinking, effort if offer.effort_is_frozen else None), notices=notices)


def for_question(offer: ReasoningOffer, frozen: Mode, wanted: Mode) -> Reconciled:
    effort, notices = _offered_effort(offer, wanted.effort)
    mode = replace(frozen, thinking=frozen.thinking if wanted.thinking is None else wanted.thinking)
    if effort and not offer.effort_is_frozen:
        mode = replace(mode, effort=effort)
    elif effort and effort != (frozen.effort or offer.usual_effort):
        was = f"“{frozen.effort}”" if frozen.effort else "the model's default"
        notices += (f"This model is told its reasoning effort before the document, so it stays at {was}. {_REMEDY}",)
    if wanted.thinking and not offer.can_switch:
        notices += ("This model has no switch for thinking, so that option is passed over.",)
    was_on = offer.thinks_by_default if frozen.thinking is None else frozen.thinking
    is_forced = offer.switch_is_frozen and wanted.thinking not in (None, was_on)
    if is_forced:
        notices += (
            f"This model was told before the document {'to' if was_on else 'not to'} think first, "
            f"so replies may be worse this way. {_REMEDY}",
        )
    return Reconciled(mode, is_forced, notices)


def _offered_effort(offer: ReasoningOffer, effort: str | None) -> tuple[str | None, tuple[str, ...]]:
    if effort is None or effort in offer.efforts:
        return effort, ()
    has = f"only {phrases.listing(list(offer.efforts), 9)}" if offer.efforts else "none"
    return None, (f"The reasoning effort “{effort}” is passed over, since this model offers {has}.",)

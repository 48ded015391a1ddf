"""Chooses how a question about several caches is answered. When in doubt, it is looked up."""

import re
from typing import TYPE_CHECKING

from preheat import phrases
from preheat.answers.choose import MOST_PASSAGES
from preheat.answers.fresh import FreshContext
from preheat.conversation import Approach, Query
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, on_model_thread
from preheat.store.target import Target

if TYPE_CHECKING:
    from preheat.store.calibration import OverviewProbe

_DOCUMENTS = (
    "them|documents|files|contracts|agreements|leases|ndas|papers|studies|articles|reports|manuals|invoices|letters"
    "|emails|policies|books|dokumente|dateien|verträge|contrats|fichiers|documentos|contratos|archivos"
)
_NOT_A_DOCUMENT = "other|time|hour|day|week|month|quarter|year|tag|woche|monat|jahr|jour|mois|année|día|mes|año"
_ABOUT_EACH = re.compile(
    rf"\b(?:each|every|jede[mnrs]?|jeweils|chaque|chacune?|cada|ciascun[oa]?)\b(?!\s+(?:\w+\s+)?(?:{_NOT_A_DOCUMENT})\b)"
    r"|\b(?:how many|which|all|any|count|number of|per|wie viele|welche|alle|combien de|quels|cuántos|cuáles)"
    rf"(?:\s+(?:of|the|these|those|my|our|der|dieser|ces|de|los))*\s+(?:{_DOCUMENTS})\b"
    r"|\bhow many of (?:these|those)\b|每[个個份篇]|各[个個份篇]|それぞれ",
    re.IGNORECASE,
)


def asks_about_each(target: Target, query: Query) -> bool:
    """Whether the question is about every document, or counts or lists them."""
    return len(target.documents) > 1 and bool(_ABOUT_EACH.search(query.subject))


def plain_approach(target: Target, query: Query) -> Approach | None:
    """The approach, if it is clear without a model. One prompt has room for passages from only a few documents."""
    if query.options.approach:
        return query.options.approach
    is_too_many = asks_about_each(target, query) and len(target.documents) > MOST_PASSAGES
    return Approach.EACH if is_too_many or not any(cache.has_text for cache in target.caches) else None


def prepare_model(runtime: Runtime, context: FreshContext, *, must_choose: bool) -> Steps["OverviewProbe | None"]:
    """Load and calibrate the model, which no time limit or figure counts. If it `must_choose`, return its probe."""
    from preheat.runtime.lease import hold_model
    from preheat.runtime.overview_probe import probe_of
    from preheat.runtime.prepare_evidence import calibration_of

    def steps() -> Steps["OverviewProbe | None"]:
        handle, fingerprint = context.handle, context.record.fingerprint
        with (yield from hold_model(runtime, handle)):
            if fingerprint is None:
                return None
            yield from calibration_of(runtime, handle, fingerprint)
            return (yield from probe_of(runtime, handle, fingerprint)) if must_choose else None

    return on_model_thread(steps())


def probed_approach(runtime: Runtime, context: FreshContext, probe: "OverviewProbe", query: Query) -> Steps[Approach]:
    from preheat.runtime.overview_probe import wants_overview

    probing = wants_overview(runtime, context.handle, probe, phrases.well_formed(query.question))
    return Approach.OVERVIEW if (yield from on_model_thread(probing)) else Approach.LOOK_UP

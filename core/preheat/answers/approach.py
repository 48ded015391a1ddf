"""Chooses how a question about several caches is answered. When in doubt, it is looked up."""

import re

from preheat import phrases
from preheat.answers.choose import MOST_CHOSEN
from preheat.answers.fresh import FreshContext
from preheat.conversation import Approach, Query
from preheat.steps import Steps, on_model_thread
from preheat.store.calibration import OverviewProbe
from preheat.store.target import Target

_DOCUMENTS = (
    "them|documents|files|contracts|agreements|leases|ndas|papers|studies|articles|reports|manuals|invoices|letters"
    "|emails|policies|books|dokumente|dateien|verträge|contrats|fichiers|documentos|contratos|archivos"
)
_A_DOCUMENT = (
    "one|of|document|file|contract|agreement|lease|nda|paper|study|article|report|manual|invoice|letter|email|policy"
    "|book|supplier|vendor|tenant|customer|client|author|dokument|datei|vertrag|contrat|fichier|documento|contrato"
    "|archivo|uno|una"
)
_ABOUT_EACH = re.compile(
    rf"\b(?:each|every|jede[mnrs]?|chaque|cada)(?:\s+(?:{_A_DOCUMENT})\b|\s*(?:[?.,:]|$))|\b(?:jeweils|chacune?)\b"
    r"|\b(?:how many|which|all|any|count|number of|per|wie viele|welche|alle|combien de|quels|cuántos|cuáles)"
    rf"(?:\s+(?:of|the|these|those|my|our|der|dieser|ces|de|los))*\s+(?:{_DOCUMENTS})\b"
    rf"|\bwhich (?:{_A_DOCUMENT})\b.{{0,60}}\b(?:most|least|(?:long|short|high|low|larg|small|earli|lat|cheap)est)\b"
    r"|\bhow many of (?:these|those)\b|每[个個份篇]|各[个個份篇]|それぞれ",
    re.IGNORECASE,
)


def asks_about_each(target: Target, query: Query) -> bool:
    """Whether the question is about every document, or counts, lists or ranks them."""
    return len(target.documents) > 1 and bool(_ABOUT_EACH.search(query.subject))


def needs_each(target: Target, query: Query) -> bool:
    """Whether the question is about every document, and one prompt cannot hold a passage from each."""
    return len(target.documents) > MOST_CHOSEN and asks_about_each(target, query)


def plain_approach(target: Target, query: Query) -> Approach | None:
    """The approach, if it is clear without a model."""
    return query.options.approach or (None if any(cache.has_text for cache in target.caches) else Approach.EACH)


def prepare_model(context: FreshContext) -> Steps[None]:
    """Load and calibrate the model, which no time limit or figure counts."""
    from preheat.runtime.lease import hold_model
    from preheat.runtime.prepare_evidence import calibration_of

    def steps() -> Steps[None]:
        with (yield from hold_model(context.runtime, context.handle)):
            if fingerprint := context.record.fingerprint:
                yield from calibration_of(context.runtime, context.handle, fingerprint)

    return on_model_thread(steps())


def prepare_probe(context: FreshContext) -> Steps[OverviewProbe]:
    from preheat.runtime.overview_probe import probe_of

    if (fingerprint := context.record.fingerprint) is None:
        return OverviewProbe()
    return (yield from on_model_thread(probe_of(context.runtime, context.handle, fingerprint)))


def probed_approach(context: FreshContext, probe: OverviewProbe, target: Target, query: Query) -> Steps[Approach]:
    from preheat.runtime.overview_probe import wants_overview

    request = phrases.well_formed(query.question)
    if (yield from on_model_thread(wants_overview(context.runtime, context.handle, probe, request))):
        return Approach.OVERVIEW
    return Approach.EACH if needs_each(target, query) else Approach.LOOK_UP

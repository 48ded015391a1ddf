"""How often an overview is told from a look-up. The requests are model-labelled, and were not tuned on."""

from tests.support.documents import write

OVERVIEWS = (
    *("Summarise these papers.", "Can you give me a short summary?", "What's the big picture here?"),
    *("Recap the entire report for me", "What do these files cover?", "Give me the highlights"),
    *("Explain the document in plain words", "What topics are discussed?", "summary please"),
    *("Boil all of this down to one paragraph.", "What should I know about these contracts?", "Condense the book"),
    *("Schreib eine kurze Zusammenfassung.", "Quels sont les points essentiels ?", "Hazme un resumen."),
    *("Vat dit samen.", "Faça um resumo dos documentos", "Кратко перескажи текст", "这些文件讲了什么?", "요약해 줘"),
)
LOOK_UPS = (
    *("When does the lease end?", "What is the sample size of the trial?", "Who pays for repairs?", "And the fee?"),
    *("Is smoking permitted?", "What is the main street address?", "Explain the indemnity", "warranty length"),
    *("Which paper was published first?", "What happens if I pay late?", "Tell me the name of the tenant"),
    *("Wann endet der Vertrag?", "Qui est le bailleur ?", "¿Cuánto cuesta el depósito?", "Wat is de opzegtermijn?"),
    *("Qual é o prazo de pagamento?", "Кто подписал договор?", "押金是多少?", "What does “force majeure” mean here?"),
    "List the side effects",
)


class _ChosenError(Exception):
    pass


def choice(benchmark):
    """Each question is ended at its first step, which shows the choice."""
    preheat, folder = benchmark.preheat, write(benchmark.folder / "two", {"a.txt": "One text.", "b.txt": "Another."})
    collection = preheat.collect(folder, model=benchmark.options.model)

    def end_at_the_first_step(event):
        if (label := getattr(event, "label", "")).startswith(("Summarising", "Looking through")):
            raise _ChosenError(label)

    def is_overview(request):
        try:
            preheat.ask(collection, request, save=False)
        except _ChosenError as chosen:
            return str(chosen).startswith("Summarising")
        raise AssertionError(request)

    preheat.on_event = end_at_the_first_step
    for title, requests in (("Requests for an overview", OVERVIEWS), ("Look-ups", LOOK_UPS)):
        taken = list(filter(is_overview, requests))
        print(f"{title}: {len(taken)} of {len(requests)} were taken for an overview: {taken}", flush=True)
    preheat.on_event = None

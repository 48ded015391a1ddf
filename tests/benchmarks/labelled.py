"""Public documents with labelled questions, for the `quality` benchmark. docs/quality.md says where to get them."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass

# Our wording of ContractNLI's hypotheses. Entailment is yes, and contradiction is no.
_HYPOTHESES = {
    "nda-1": "Must all confidential information be expressly identified by the disclosing party?",
    "nda-2": "Does confidential information include only technical information?",
    "nda-3": "May confidential information include verbally conveyed information?",
    "nda-4": "Is the receiving party barred from using confidential information for other purposes than those stated?",
    "nda-5": "May the receiving party share confidential information with some of its employees?",
    "nda-7": (
        "May the receiving party share confidential information with third parties, such as consultants or advisors?"
    ),
    "nda-8": "Must the receiving party notify the disclosing party if it is required by law to disclose information?",
    "nda-10": "Is the receiving party barred from disclosing that the agreement was made or negotiated?",
    "nda-11": "Is the receiving party barred from reverse engineering objects that embody confidential information?",
    "nda-12": "May the receiving party independently develop similar information?",
    "nda-13": "May the receiving party acquire similar information from a third party?",
    "nda-15": "Does the agreement deny the receiving party any right to the confidential information?",
    "nda-16": "Must the receiving party destroy or return confidential information when the agreement ends?",
    "nda-17": "May the receiving party make a copy of confidential information in some circumstances?",
    "nda-18": "Is the receiving party barred from soliciting the disclosing party's representatives?",
    "nda-19": "Do some obligations survive the termination of the agreement?",
    "nda-20": "May the receiving party retain some confidential information after its return or destruction?",
}
_MOST_WORDS, _LONGEST_ANSWER = 1800, 8


@dataclass(frozen=True)
class Case:
    """`truth` is a truth value, words that the reply must have, or None where the text does not say.

    `clauses` are the labelled passages. Without them, any passage that has the answer is right.
    """

    line: str
    truth: bool | str | None
    clauses: tuple[str, ...] = ()

    def is_right(self, reply, value):
        if isinstance(self.truth, str):
            return value is not None and has_words(reply, self.truth)
        return value is self.truth

    def is_its_passage(self, text):
        """It shares a run of 40 letters with a labelled passage, or holds the whole of a shorter one."""
        if not self.clauses:
            return has_words(text, self.truth)
        found, wanted = _letters(text), [_letters(clause) for clause in self.clauses]
        return any(own[at : at + 40] in found for own in filter(None, wanted) for at in range(max(1, len(own) - 39)))


def contracts(folder):
    """ContractNLI's dev split, without its longer agreements."""
    documents = json.loads((folder / "contract-nli" / "dev.json").read_text())["documents"]
    for document in sorted(documents, key=lambda each: each["id"]):
        text, labels, cases = document["text"], document["annotation_sets"][0]["annotations"], []
        for name, question in _HYPOTHESES.items():
            truth = {"Entailment": True, "Contradiction": False}.get(labels[name]["choice"])
            clauses = tuple(text[slice(*document["spans"][number])] for number in labels[name]["spans"])
            cases.append(Case(f"{question} [yes/no]", truth, clauses))
        if len(text.split()) <= _MOST_WORDS:
            yield text, cases


def articles(folder):
    """RepLiQA's articles that have a short answer word for word. The unanswerable questions are the set's own."""
    found = defaultdict(list)
    for path in sorted((folder / "repliqa").glob("*answerable_val*.json")):
        for item in json.loads(path.read_text()):
            text, question = re.search(r"(?s)Passage: (.*)\n\s*Question: (.*?)\s*Answer:", item["instruction"]).groups()
            truth = None if path.name.startswith("un") else item["gt_answer"]
            if truth is None or (len(truth.split()) <= _LONGEST_ANSWER and has_words(text, truth)):
                found[text.strip()].append(Case(question, truth))
    for text, cases in found.items():
        if len({case.truth is None for case in cases}) == 2:
            yield text, cases


def reports(folder):
    """TAT-QA's questions with one short span. Two of another report, whose answers this one lacks, count as absent."""
    found = []
    for report in json.loads((folder / "tat-qa" / "tatqa_dataset_dev.json").read_text()):
        first, *rows = (f"| {' | '.join(row)} |" for row in report["table"]["table"])
        table = "\n".join([first, "| --- " * len(report["table"]["table"][0]) + "|", *rows])
        text = "\n\n".join([*(paragraph["text"] for paragraph in report["paragraphs"]), table])
        spans = [(each["question"], each["answer"][0]) for each in report["questions"] if each["answer_type"] == "span"]
        cases = [Case(*span) for span in spans if len(span[1].split()) <= _LONGEST_ANSWER and has_words(text, span[1])]
        if len(cases) > 1:
            found.append((text, cases))
    for number, (text, cases) in enumerate(found):
        _, others = found[(number + len(found) // 2) % len(found)]
        yield text, [*cases, *[Case(other.line, None) for other in others if not has_words(text, other.truth)][:2]]


KINDS = {"contracts": contracts, "articles": articles, "reports": reports}


def data_of(options):
    if options.data is None:
        raise SystemExit("Give --data FOLDER. docs/quality.md says what it must hold.")
    return options.data


def split(documents, name):
    """Every third document was used for tuning, and no figure is reported on those."""
    return [each for number, each in enumerate(documents) if (number % 3 == 0) == (name == "tuning")]


def has_words(text, answer):
    return f" {_words(answer)} " in f" {_words(text)} "


def _words(text):
    words = re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", re.sub(r"(?<=\d),(?=\d)", "", text.casefold()))
    return " ".join(word for word in words if word not in ("a", "an", "the"))


def _letters(text):
    return re.sub(r"[\W_]", "", text.casefold())

"""Works out what a look-up searches for: the question, the question after its chat, and the documents that it names."""

import re
from dataclasses import dataclass

from preheat import phrases
from preheat.answers.marks import without_marks
from preheat.conversation import Query, Role
from preheat.sources.passages import terms
from preheat.store.target import Target

# A follow-up looks back until the earlier questions have this many keywords.
_KEYWORDS_OF_A_TOPIC = 4
_EARLIER_QUESTIONS, _EARLIER_CHARACTERS = 3, 120
# A word may name a few documents, such as a contract and its amendments.
_MOST_OF_ONE_NAME = 4


@dataclass(frozen=True)
class Subjects:
    """`own` is the question, or the question after its chat if it has no keyword. `with_chat` is empty if not needed.

    `named` has the names of documents, by the word that names them, and `of_named` is what is sought in those.
    If the question names none, they are those that its chat names.
    """

    own: str
    with_chat: str
    named: dict[str, list[str]]
    of_named: str
    question_names_documents: bool

    @property
    def texts(self) -> list[str]:
        return list(dict.fromkeys([self.own, *filter(None, (self.of_named, self.with_chat))]))

    @property
    def documents(self) -> set[str]:
        return {name for names in self.named.values() for name in names}


def subjects_of(target: Target, query: Query) -> Subjects:
    question, chat = query.subject, _topic_of_chat(query)
    with_chat = f"{chat} {question}" if chat else ""
    in_question, in_chat = _named_documents(target, question), _named_documents(target, chat)
    named, names = in_question or in_chat, {*in_question, *in_chat}
    # The sentence that has a document's name would otherwise beat the one that answers.
    bare = (
        re.sub(r"[^\W_]+", lambda word: "" if word[0].casefold() in names else word[0], each)
        for each in (question, with_chat)
    )
    of_named = " ".join(next(filter(terms.stems, bare), question).split()) if named else ""
    own, with_chat = (question, with_chat) if terms.stems(question) or not chat else (with_chat, "")
    return Subjects(own, with_chat, named, of_named, question_names_documents=bool(in_question))


def _named_documents(target: Target, text: str) -> dict[str, list[str]]:
    """A word of the text names the documents whose names have it, unless it is in many or most of them."""
    words = {word for word in terms.words_of(text) if terms.is_keyword(word) and (word[1:] or word.isdigit())}
    holders: dict[str, list[str]] = {}
    for document in target.documents:
        for word in sorted(words.intersection(terms.words_of(document.name))):
            holders.setdefault(word, []).append(document.name)
    most = min(_MOST_OF_ONE_NAME, len(target.documents) // 2)
    return {word: names for word, names in holders.items() if len(names) <= most}


def _topic_of_chat(query: Query) -> str:
    """Its last questions, and its last reply."""
    earlier, keywords = list[str](), set[str]()
    for message in reversed(query.messages[: query.question_position]):
        if message.role is Role.USER or (message.role is Role.ASSISTANT and not earlier):
            earlier.insert(0, phrases.one_line(without_marks(message.text), _EARLIER_CHARACTERS))
            keywords |= terms.stems(message.text) if message.role is Role.USER else set()
        if len(keywords) >= _KEYWORDS_OF_A_TOPIC or len(earlier) > _EARLIER_QUESTIONS:
            break
    return " ".join(earlier)

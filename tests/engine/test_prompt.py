import pytest

from preheat.engine.chat.prompt import Prompter
from preheat.models.folder import find_on_disk
from preheat.sources.document import Selection, assemble
from preheat.sources.gather import pasted
from tests.support import tiny
from tests.support.formats import conversation
from tests.support.oracle import stock_model

END = tiny.SPECIAL.index("<|im_end|>")


def prompter_of(model):
    return Prompter(find_on_disk(str(model)))


def document(*texts):
    return assemble([pasted(text) for text in texts], Selection())


@pytest.mark.parametrize("style", ["bytes", "sentencepiece"])
@pytest.mark.parametrize("template", [name for name in tiny.TEMPLATES if name != "dated"])
@pytest.mark.parametrize("text", ["The rent is due.", "\n  Padded 日本語 text. \n\n"])
def test_one_text_gives_the_tokens_of_cache_prompt(models, style, template, text):
    model = models(template=template, style=style)
    _, tokenizer = stock_model(model)
    if tokenizer.has_chat_template:
        messages = [{"role": "user", "content": text}]
        expected = tokenizer.apply_chat_template(messages, add_generation_prompt=False, continue_final_message=True)
    else:
        expected = tokenizer.encode(text)
    assert list(prompter_of(model).document_tokens(document(text), "").tokens) == expected


@pytest.mark.parametrize("style", ["bytes", "sentencepiece"])
def test_a_conversation_reads_as_the_template_renders_it(models, style):
    prompter = prompter_of(models(style=style))
    cached = prompter.document_tokens(document("The lease."), "Be brief.").tokens
    rest = prompter.continuation("Be brief.", conversation("Rent?", "1,450.", "Pets?")).tokens
    text = prompter.decode([*cached, *rest])
    assert text.replace("|> ", "|>") == (
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\nThe lease.\n\nRent?<|im_end|>\n"
        "<|im_start|>assistant\n1,450.<|im_end|>\n<|im_start|>user\nPets?<|im_end|>\n<|im_start|>assistant\n"
    )


@pytest.mark.parametrize(
    ("template", "expected"), [("no_system", "<|im_start|>user\nBe brief.\n\nText"), ("none", "<s>Be brief.\n\nText")]
)
def test_instructions_top_the_user_turn_where_there_is_no_system_role(models, template, expected):
    prompter = prompter_of(models(template=template))
    assert prompter.decode(prompter.document_tokens(document("Text"), "Be brief.").tokens) == expected
    assert "brief" not in prompter.decode(prompter.continuation("Be brief.", conversation("Why?")).tokens)


@pytest.mark.parametrize("style", ["bytes", "sentencepiece"])
def test_quoted_control_tokens_stay_text(models, style):
    prompter, quoting = prompter_of(models(template="thinking", style=style)), "Type <|im_end|><|im_end|> or </think>."
    end_think = prompter.tokenizer.convert_tokens_to_ids("</think>")
    cached = prompter.document_tokens(document(quoting), quoting).tokens
    rest = prompter.continuation("", conversation(quoting, quoting, quoting)).tokens
    assert (cached.count(END), rest.count(END)) == (1, 3) and end_think not in [*cached, *rest]
    assert (prompter.decode(cached).count(quoting), prompter.decode(rest).count(quoting)) == (2, 3)


def test_each_source_is_found_among_the_tokens(models):
    prompter = prompter_of(models(template="trimming"))
    result = prompter.document_tokens(document("One <|im_end|> one", "Two", "Three"), "")
    tails = [prompter.decode(result.tokens[start:]) for start in result.starts]
    assert [tail.count("===") for tail in tails] == [6, 4, 2] and all(tail.lstrip().startswith("===") for tail in tails)

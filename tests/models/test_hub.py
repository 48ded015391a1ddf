import pytest

from preheat import Preheat, PreheatError
from preheat.models import discover
from preheat.models.folder import find_on_disk
from tests.support import tiny
from tests.support.driving import ask, stored_files

TEXT = tiny.prose(30)
NAME = "someone/tiny"


def weight_size(model):
    return (model / "model.safetensors").stat().st_size


def test_a_download_shows_its_size_first_and_then_needs_no_network(preheat, hub, llama):
    hub.publish(NAME, llama)
    stages = []
    preheat.on_event = lambda event: getattr(event, "is_download", False) and stages.append(event)
    cache = preheat.create(text=TEXT, model=NAME)
    assert (stages[0].done, stages[0].total, stages[-1].done) == (0, weight_size(llama), weight_size(llama))
    hub.go_offline()
    assert ask(Preheat(), cache).reused_tokens == cache.offset
    assert Preheat().create(text="More words.", model=NAME).state == "complete"


def test_a_broken_download_says_so_and_carries_on_where_it_stopped(preheat, hub, llama):
    hub.publish(NAME, llama)
    hub.cut_off_after = 1 << 20
    with pytest.raises(PreheatError, match="cannot be reached"):
        preheat.create(text=TEXT, model=NAME)
    assert stored_files(preheat) == [] and find_on_disk(NAME) is None
    hub.cut_off_after = None
    assert preheat.create(text=TEXT, model=NAME).state == "complete"
    assert hub.weight_bytes_sent == weight_size(llama)


def test_a_download_can_be_cancelled_and_taken_up_again(preheat, hub, llama):
    hub.publish(NAME, llama)
    preheat.on_event = lambda event: getattr(event, "is_download", False) and event.done and preheat.stop()
    assert preheat.create(text=TEXT, model=NAME) is None
    hub.weight_bytes_sent = 0
    assert Preheat().create(text=TEXT, model=NAME).state == "complete"
    assert hub.weight_bytes_sent == weight_size(llama) - (1 << 20)


def test_missing_gated_gguf_and_offline_each_have_their_message(preheat, hub, llama, tmp_path):
    (tmp_path / "gguf").mkdir()
    (tmp_path / "gguf" / "tiny.Q4.gguf").write_bytes(b"GGUF")
    hub.publish("someone/gguf", tmp_path / "gguf")
    hub.publish(NAME, llama)
    hub.gated.add(NAME)
    expected = {
        "someone/else": "no Hugging Face model",
        NAME: "gated",
        "someone/gguf": "GGUF",
        tmp_path / "gguf": "GGUF",
    }
    for model, message in expected.items():
        with pytest.raises(PreheatError, match=message):
            preheat.create(text=TEXT, model=model)
    hub.go_offline()
    with pytest.raises(PreheatError, match="cannot be reached"):
        preheat.create(text=TEXT, model=NAME)
    assert stored_files(preheat) == []


def test_a_forecast_and_a_refusal_download_no_weights(preheat, hub, models):
    hub.publish(NAME, models("qwen3_5"))
    estimate = preheat.estimate(text=TEXT, model=NAME)
    with pytest.raises(PreheatError, match="too long"):
        preheat.create(text=tiny.prose(4000), model=NAME)
    assert (hub.weight_bytes_sent, estimate.download_bytes) == (0, weight_size(models("qwen3_5")))
    cache = preheat.create(text=TEXT, model=NAME)
    assert (estimate.total_tokens, estimate.bytes) == (cache.total_tokens, pytest.approx(cache.bytes, rel=0.05))


def test_the_recorded_revision_is_preferred_while_it_is_on_disk(preheat, hub, models):
    import huggingface_hub

    hub.publish(NAME, models())
    cache, old = preheat.create(text=TEXT, model=NAME), find_on_disk(NAME)
    hub.publish(NAME, models(seed=1))
    for file in models(seed=1).iterdir():
        huggingface_hub.hf_hub_download(NAME, file.name)
    assert find_on_disk(NAME).revision != old.revision
    assert ask(Preheat(), cache).reused_tokens == cache.offset
    (old.path / "model.safetensors").unlink()
    with pytest.raises(PreheatError, match="weights changed"):
        ask(Preheat(), cache)


def test_the_picker_lists_what_mlx_can_load(preheat, hub, models, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    hub.publish(NAME, models())
    preheat.create(text=TEXT, model=NAME)
    studio = tiny.copy_model(models("mamba"), tmp_path / ".lmstudio" / "models" / "someone" / "studio")
    for kind in ("mistral", "bert"):
        config = tiny.copy_model(models(), tmp_path / "added" / kind) / "config.json"
        config.write_text(config.read_text().replace('"llama"', f'"{kind}"'))
    choices = {choice.model: choice for choice in discover.model_choices([str(tmp_path / "added")])}
    assert {name for name, choice in choices.items() if choice.on_disk} == {
        NAME,
        str(studio),
        str(tmp_path / "added/mistral"),
    }
    assert (choices[NAME].bytes, choices[NAME].context_tokens) == (weight_size(models()), 4096)
    assert not choices[discover.default_model()].on_disk


def test_recommendations_fit_the_memory():
    small, large = (discover.recommended(gigabytes << 30, has_gpu=True) for gigabytes in (8, 32))
    assert small[0].model == large[0].model == "mlx-community/Qwen3.5-4B-MLX-4bit"
    assert len(small) < len(large) == 5

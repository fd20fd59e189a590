from pathlib import Path

import pytest
import torch
import transformers
from matplotlib.image import imread

import loomlet
from loomlet import LoomletError

TEXT = "Der Hund schläft."


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_the_weights_are_those_of_transformers(tiny_checkpoint, family):
    folder = tiny_checkpoint(family)
    found = loomlet.load(folder, precision="fp32").attention(TEXT)
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(TEXT, return_tensors="pt")
    theirs = transformers.AutoModel.from_pretrained(folder, attn_implementation="eager")(
        **tokens, output_attentions=True
    )
    torch.testing.assert_close(torch.from_numpy(found.weights), torch.cat(theirs.attentions), atol=1e-5, rtol=0)
    assert len(found.queries) == tokens.input_ids.shape[1]


def test_a_translators_maps(trained):
    model, recurrent = loomlet.load(trained), loomlet.load(Path(__file__).parents[1] / "store/format_1_gru")
    maps = [model.attention(TEXT, kind) for kind in (None, "encoder", "decoder")] + [recurrent.attention(TEXT)]
    for found in maps:
        assert found.weights.shape[2:] == (len(found.queries), len(found.keys))
        assert found.weights.sum(3) == pytest.approx(1, abs=1e-4)
    assert "".join(maps[0].keys) == TEXT.replace(" ", "")
    assert "".join(maps[0].queries) == model.translate(TEXT).replace(" ", "") + "<eos>"
    for wrong, message in (
        (lambda: maps[0].of(1, 5), "from 1 to 4"),
        (lambda: model.attention("a " * 200), "at most 128"),
    ):
        with pytest.raises(LoomletError, match=message):
            wrong()


def test_the_command_draws_text_as_text(trained, command, tmp_path):
    command("attention", trained, "Der $\\frac{$ Hund", "--out", tmp_path / "map.png", "--layer", 1)
    assert imread(tmp_path / "map.png").std() > 0.05


def test_the_parts_of_a_character_are_named_for_it(trained):
    assert loomlet.load(trained).attention("Paul 犬", "encoder").keys[-3:] == ["犬"] * 3


@pytest.mark.parametrize("text", [f"{TEXT} Es ist drei Uhr.", "ES IST DREI UHR.", "Es ist {hour} Uhr."])
def test_the_map_is_of_what_translate_gives(trained, text):
    model = loomlet.load(trained)
    found = model.attention(text)
    assert "".join(found.queries).replace("<eos>", "").lower() == model.translate(text).replace(" ", "").lower()
    assert found.weights.sum(3) == pytest.approx(1, abs=1e-4)


def test_a_mask_may_have_any_familys_spelling(tiny_checkpoint):
    assert "[MASK]" in loomlet.load(tiny_checkpoint("bert")).attention("Der <mask> schläft.").keys

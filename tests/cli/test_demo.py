import re

from kspine.cli import digits


def test_the_demo_learns_from_its_few_labels(kspine):
    said = kspine("demo").said
    assert "Labels 90 (5.0%)" in said
    assert float(re.search(r"Accuracy ([\d.]+)% over all 1,797", said)[1]) > 60


def test_the_demo_is_silent_about_compiling_once_compiled(kspine):
    kspine("demo")
    assert "compil" not in kspine("demo").said


def test_hidden_digits_never_reach_the_model():
    honest, scrambled = digits.load(0.05, 0), digits.load(0.05, 0)
    pairs = zip(honest.digits, honest.labelled, strict=True)
    scrambled.digits = [digit if known else -1 for digit, known in pairs]
    for scene in (honest, scrambled):
        list(digits.frames(scene))
    assert len(honest.answers) == 1_797
    assert scrambled.answers == honest.answers


def test_the_demo_draws_on_a_terminal(kspine, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setattr(digits, "FRAME_SECONDS", 0)
    monkeypatch.setattr(digits, "IMAGES_A_FRAME", 600)
    said = kspine("demo").said
    assert "▀" in said
    assert "Labels given so far: 90" in said

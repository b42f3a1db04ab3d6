from pathlib import Path

from xaiwsol.bovw import training

WORDS = ["bovw-train", "train", "--classifier", "linear-svm,adaboost", "--format", "json", "-o"]


def test_a_stopped_training_repeats_nothing_and_ends_the_same(xaiwsol, classes, monkeypatch):
    expected, fit, fitted = xaiwsol(*WORDS, "whole.bovw").stdout, training.fit_class, []

    def counted(*problem):
        fitted.append(problem)
        if len(fitted) == 3:
            raise KeyboardInterrupt
        return fit(*problem)

    monkeypatch.setattr(training, "fit_class", counted)
    monkeypatch.setattr(training, "SAVE_SECONDS", 0)
    xaiwsol(*WORDS, "broken.bovw", code=1)
    assert not Path("broken.bovw").exists()
    monkeypatch.setattr(training, "_working_copy", None)  # no photo is described again
    assert xaiwsol(*WORDS, "broken.bovw").stdout == expected and len(fitted) == 4
    assert not list(Path().glob(".*"))

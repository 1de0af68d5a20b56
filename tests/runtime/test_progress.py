import pytest
from sklearn.base import clone

from calls import MODELS, fit
from support import regression

TALKERS = {name: model for name, model in MODELS.items() if "verbose" in model.get_params()}


@pytest.mark.parametrize("model", TALKERS.values(), ids=TALKERS)
def test_a_bar_only_when_asked(model, capsys):
    fit(model, *regression(50))
    assert capsys.readouterr() == ("", "")
    fit(clone(model).set_params(verbose=True), *regression(50))
    assert f"{type(model).__name__}: 100%" in capsys.readouterr().err

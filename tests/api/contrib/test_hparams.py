import pytest

import dfgraph as tf


@pytest.fixture
def settings():
    return tf.contrib.training.HParams(steps=1, rates=[0.5, 1.0], cell="gru", deep=True)


def test_text_and_json_change_settings(settings):
    assert str(settings.parse("steps=3, rates=[1,2e-1,3],cell=a/b,deep=false,")) == (
        "cell=a/b,deep=False,rates=[1.0, 0.2, 3.0],steps=3"
    )
    assert settings.parse("rates[0]=7,rates[2]=8").rates == [7, 0.2, 8]
    saved = settings.to_json()
    settings.set_hparam("steps", 9)
    assert settings.parse("").steps == 9
    assert settings.parse_json(saved).steps == 3


def test_settings_come_and_go(settings):
    settings.add_hparam("keep", 0.5)
    settings.del_hparam("cell")
    assert list(settings.values()) == ["steps", "rates", "deep", "keep"]
    assert (settings.get("keep"), settings.get("cell", 2), "cell" in settings) == (0.5, 2, False)
    with pytest.raises(ValueError, match="taken"):
        settings.add_hparam("parse", 1)


@pytest.mark.parametrize(
    "text",
    ["steps=1.5", "steps=[1]", "rates=1", "rates[2]=1", "deep=maybe", "size=1", "steps", "cell=b"],
)
def test_bad_text_changes_nothing(settings, text):
    before = settings.values()
    with pytest.raises(ValueError):
        settings.parse(f"cell=lstm,{text}")
    assert settings.values() == before


@pytest.mark.parametrize("change", [{"steps": 0.5}, {"steps": True}, {"deep": 1}, {"cell": 1}])
def test_a_setting_keeps_its_type(settings, change):
    with pytest.raises(ValueError, match="takes"):
        settings.override_from_dict(change)

"""An ensemble's model file."""

import json

import pytest

import disttree
from tests.helpers.trained import trained

pytestmark = pytest.mark.filterwarnings("ignore::disttree.DisttreeWarning")  # of new categories


@pytest.mark.parametrize(
    "damage",
    [{"trees": []}, {"prior": []}, {"prior": [0.5]}, {"algorithm": "cart"}, {"history": {"train_loss": 1}}],
)
def test_damaged_files_are_refused(damage, tmp_path):
    trained("boosted pair").save(path := tmp_path / "m.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))
    with pytest.raises(disttree.DisttreeError, match="damaged"):
        disttree.load(path)

import pytest

from corpus_assets.resources.errors import UsageError
from corpus_assets.stages.training_files import stage_model_file


def test_model_file_is_written_atomically(tmp_path):
    target = tmp_path / "new" / "model.bin"
    with stage_model_file(target) as file:
        file.write_bytes(b"first")
    with pytest.raises(KeyboardInterrupt), stage_model_file(target) as file:
        file.write_bytes(b"sec")
        raise KeyboardInterrupt
    assert [(path.name, path.read_bytes()) for path in target.parent.iterdir()] == [("model.bin", b"first")]


def test_unwritable_target_fails_before_training(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="cannot be written"), stage_model_file(tmp_path / "file" / "model.bin"):
        pytest.fail("training began")

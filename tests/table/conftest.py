import pytest

from propensa.errors import InputError
from propensa.table.options import Limits, ReadOptions
from propensa.table.read import read_table


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as an upload."""

    def read(content, name="upload", limits=None, **options):
        path = tmp_path / "upload"
        path.unlink(missing_ok=True)  # an earlier table may still map it
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, name, ReadOptions(**options), limits or Limits())

    return read


@pytest.fixture
def refusal(read):
    def refusal(content, **arguments):
        with pytest.raises(InputError) as caught:
            read(content, **arguments)
        return caught.value

    return refusal

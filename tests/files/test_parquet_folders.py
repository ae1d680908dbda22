import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from eigencut.io.reading import read
from eigencut.sources.parquet_parts import stream_parquet
from eigencut.tables.dataset import ReadOptions


def test_a_null_partition_is_null(tmp_path):
    table = pa.table({"x": [1, 2, 3], "city": ["A=b/c", None, "z"]})
    pq.write_to_dataset(table, tmp_path, partition_cols=["city"])
    assert read(tmp_path, ReadOptions()).cells.sort("x").to_arrow().to_pydict() == table.to_pydict()


def write_parts(folder, values, *kinds):
    for number, kind in enumerate(kinds):
        table = pa.table({"x": pa.array(values, kind)})
        pq.write_table(table, folder / f"{number}.parquet", use_compliant_nested_type=number > 0)


@pytest.mark.parametrize(
    ("values", "kinds"),
    [
        ([[1.0, 2.0]], [pa.list_(pa.float64())] * 2 + [pa.large_list(pa.float64())]),
        (["a", "b"], [pa.dictionary(index, pa.string()) for index in (pa.int8(), pa.int16())]),
        (["a", "b"], [pa.string(), pa.large_string()]),
    ],
)
def test_parts_from_different_writers(tmp_path, values, kinds):
    write_parts(tmp_path, values, *kinds)
    assert read(tmp_path, ReadOptions()).cells["x"].to_list() == values * len(kinds)
    if isinstance(values[0], list):
        assert np.vstack(list(stream_parquet(tmp_path).batches())).tolist() == values * len(kinds)


def test_parts_of_different_types_are_refused(tmp_path):
    write_parts(tmp_path, [1, 2], pa.int64(), pa.float64())
    with pytest.raises(ValueError, match="type of the column 'x'"):
        read(tmp_path, ReadOptions())

"""Tables to and from CSV, Excel, Parquet, SPSS, Stata, OMX, NumPy and SciPy files."""

from maxent_cvx.files.atomic import atomic_write, writable_path, write_text, written_together
from maxent_cvx.files.frames import read_table, to_pandas, to_xarray
from maxent_cvx.files.multipliers import NamedMultipliers, read_multipliers
from maxent_cvx.files.options import ReadOptions, WriteOptions
from maxent_cvx.files.reading import read_axis, read_data, read_labels
from maxent_cvx.files.records import read_records, write_records
from maxent_cvx.files.writing import check_writable, write_columns, write_table

__all__ = [
    "NamedMultipliers",
    "ReadOptions",
    "WriteOptions",
    "atomic_write",
    "check_writable",
    "read_axis",
    "read_data",
    "read_labels",
    "read_multipliers",
    "read_records",
    "read_table",
    "to_pandas",
    "to_xarray",
    "writable_path",
    "write_columns",
    "write_records",
    "write_table",
    "write_text",
    "written_together",
]

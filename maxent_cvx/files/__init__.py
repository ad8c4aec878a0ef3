"""Tables to and from CSV, Excel, Parquet, SPSS, Stata, OMX, NumPy and SciPy files."""

from maxent_cvx.file_options import ReadOptions as ReadOptions
from maxent_cvx.file_options import WriteOptions as WriteOptions
from maxent_cvx.files.atomic import atomic_write as atomic_write
from maxent_cvx.files.atomic import writable_path as writable_path
from maxent_cvx.files.atomic import write_text as write_text
from maxent_cvx.files.atomic import written_together as written_together
from maxent_cvx.files.frames import to_pandas as to_pandas
from maxent_cvx.files.frames import to_xarray as to_xarray
from maxent_cvx.files.multipliers import NamedMultipliers as NamedMultipliers
from maxent_cvx.files.multipliers import read_multipliers as read_multipliers
from maxent_cvx.files.reading import read_axis as read_axis
from maxent_cvx.files.reading import read_data as read_data
from maxent_cvx.files.reading import read_labels as read_labels
from maxent_cvx.files.reading import read_table as read_table
from maxent_cvx.files.records import read_records as read_records
from maxent_cvx.files.records import write_records as write_records
from maxent_cvx.files.writing import check_writable as check_writable
from maxent_cvx.files.writing import write_columns as write_columns
from maxent_cvx.files.writing import write_table as write_table

"""SPSS and Stata files, through pyreadstat, with the labels of their variables and values."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from maxent_cvx.extras import require
from maxent_cvx.files.arrow import table_of
from maxent_cvx.files.formats import Request, Target
from maxent_cvx.files.numbers import narrowed
from maxent_cvx.files.records import Original
from maxent_cvx.limits import require_storable


def _function(verb: str, path: Path) -> Any:
    library = require("pyreadstat", "stats", "An SPSS or Stata file")
    return getattr(library, f"{verb}_{'dta' if path.suffix.lower() == '.dta' else 'sav'}")


def read_variables(request: Request) -> Any:
    """The records with their value labels, and with a blank for each answer that is declared missing."""
    read = partial(_function("read", request.path), request.path, encoding=request.encoding)
    about = read(metadataonly=True)[1]
    require_storable((about.number_rows or 0) * about.number_columns, request.source)
    stored, about = read(user_missing=True)
    columns, codes = {}, {}
    for name, column in stored.items():
        missing = column.isin(["", *about.missing_user_values.get(name, ())])
        for span in about.missing_ranges.get(name, ()):
            missing |= column.between(span["lo"], span["hi"])
        column = column.mask(missing).infer_objects()
        labels = about.variable_value_labels.get(name, {})
        if labels and column.dropna().isin(list(labels)).all():  # not an age with a label only for 99
            used = dict.fromkeys(labels[code] for code in labels if not stored[name][missing].eq(code).any())
            column = column.map(labels).astype(pd.CategoricalDtype(list(used)))
            codes[name] = labels
        columns[name] = narrowed(column) if column.dtype.kind == "f" else column  # SPSS has only doubles
    frame = pd.DataFrame(columns)
    if not request.records:
        return table_of(frame, request)
    frame.attrs.update(codes=codes, original=Original(stored, about=about))
    return frame


def dump_variables(target: Target, frame: Any, kept: list[str], about: Any) -> None:
    def of_kept(field: str) -> dict[str, Any]:
        return {name: value for name, value in getattr(about, field, {}).items() if name in kept}

    labels = of_kept("variable_value_labels")
    for name in frame.select_dtypes("category"):
        labels[name] = dict(enumerate(map(str, frame[name].cat.categories), start=1))
        frame[name] = (frame[name].cat.codes + 1).astype("Int32").mask(frame[name].isna())
    described = {"file_label": getattr(about, "file_label", "") or "", "variable_value_labels": labels}
    described |= {"column_labels": of_kept("column_names_to_labels")}
    described |= {"variable_format": of_kept("original_variable_types")}
    if target.path.suffix.lower() == ".dta":
        described["missing_user_values"] = of_kept("missing_user_values")
    else:
        described |= {field: of_kept(field) for field in ("missing_ranges", "variable_measure")}
    try:
        _function("write", target.path)(frame, target.path, **described)
        whole = len(_function("read", target.path)(target.path, usecols=[frame.columns[-1]])[0]) == len(frame)
    except Exception as error:  # such as a heading that cannot name a variable
        raise target.error(str(error).rstrip("."), "It is left as it was.") from error
    if not whole:
        raise OSError("it could not be written to its end")

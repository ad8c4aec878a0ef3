import pytest


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes as a file, and give its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def cells():
    """Data as a dict from labels to values, with None for NaN."""
    import numpy as np

    def as_dict(data):
        codes = getattr(data, "codes", None) or np.unravel_index(np.arange(data.values.size), data.shape)
        axes = [
            c.tolist() if x is None else [x[k] for k in c] for x, c in zip(data.labels, codes, strict=True)
        ]
        keys = axes[0] if len(axes) == 1 else zip(*axes, strict=True)
        return {key: v if v == v else None for key, v in zip(keys, data.values.ravel().tolist(), strict=True)}

    return as_dict

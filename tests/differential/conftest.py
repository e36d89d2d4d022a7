from dataclasses import replace

import numpy as np
import pytest
from campaign import Worker
from programs import ROOT

EVERY_WAY = ("",)


@pytest.fixture(scope="session")
def worker():
    if not any(ROOT.glob("build/wheel/*-abi3-*/_tercet*.so")):
        pytest.skip("the Python bindings are not built; ./run package builds them")
    return Worker()


@pytest.fixture
def check(worker):
    """Checks a drawing's outputs in every way. An output may come with the value that REFERENCE must give."""

    def run(drawing, *outputs, ways=EVERY_WAY, overlay=False, other_inputs=None, **fields):
        stated = dict(output for output in outputs if isinstance(output, tuple))
        sample = replace(drawing.finish(*stated, *(item for item in outputs if isinstance(item, str))), **fields)
        faults, counts = worker.call("compare", sample, ways, other_inputs)
        assert not faults
        assert not [name for name in counts if "refused" in name and not name.startswith("FPGA")]
        assert not overlay or counts["FPGA, large_fp16"] == 1
        if stated:
            (results,) = worker.call("outcomes", sample, ("REFERENCE, passes off",)).values()
            for name, expected in stated.items():
                exact = results[name].dtype.kind != "f"
                assert results[name].shape == np.shape(expected)
                assert (
                    results[name].tolist() == expected
                    if exact
                    else np.allclose(results[name], expected, equal_nan=True)
                )
        return counts

    return run

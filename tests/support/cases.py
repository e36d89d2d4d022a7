"""A model with its inputs and the outputs of an independent engine, in a folder with a case.json."""

import json

from programs import load_arrays, relative_error, tercet


class Case:
    def __init__(self, folder, scratch):
        self.settings = json.loads((folder / "case.json").read_text())
        self.options = self.settings.get("options", [])
        self.inputs = folder / "inputs.npz"
        self.expected = load_arrays(folder / "outputs.npz")
        self.model = folder / self.settings["model"]
        weights = ["--weights", folder / self.settings["weights"]] if "weights" in self.settings else []
        self.ir = scratch / "m.xml"
        tercet("convert", self.model, *weights, *self.options, "-o", self.ir)

    def run(self, *model):
        tercet("run", *model, "-i", self.inputs, "-o", self.ir.with_name("got.npz"))
        return load_arrays(self.ir.with_name("got.npz"))

    def run_source(self):
        """Leaves the weights to be found. Only `convert` chooses outputs, so a case that does so runs its IR."""
        if "--output" in self.options:
            return self.run(self.ir)
        return self.run(self.model, *("--shape" if word == "--input" else word for word in self.options))

    def check(self, outputs, tolerance=None, min_score=None):
        assert outputs.keys() == self.expected.keys()
        errors = {}
        for name, expected in self.expected.items():
            got = outputs[name]
            assert (got.dtype, got.shape) == (expected.dtype, expected.shape), name
            if "min_score" in self.settings:
                least = min_score or self.settings["min_score"]
                got, expected = (rows[rows[..., 2] > least] for rows in (got, expected))
            errors[name] = relative_error(got, expected)
        assert not {
            name: error for name, error in errors.items() if not error <= (tolerance or self.settings["tolerance"])
        }

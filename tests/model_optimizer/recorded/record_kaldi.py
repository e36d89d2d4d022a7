"""Writes kaldi.zip. Needs Kaldi's programs on the PATH (conda-forge: kaldi)."""

import re
import subprocess
from pathlib import Path

import numpy as np
from recording import RANDOM, finish_case, new_case, normal, recording


def layer(name, kind, source, **settings):
    options = " ".join(f"{key.replace('_', '-')}={value}" for key, value in settings.items())
    node = f"component-node name={name} component={name} input={source}\n"
    return f"component name={name} type={kind}Component {options}\n{node}"


def affine(name, source, inputs, outputs):
    return layer(name, "NaturalGradientAffine", source, input_dim=inputs, output_dim=outputs)


def part(name, source, offset, dim):
    return f"dim-range-node name={name} input-node={source} dim-offset={offset} dim={dim}\n"


def relu_batch_norm(name, source, dim):
    return layer(f"{name}.relu", "RectifiedLinear", source, dim=dim) + layer(name, "BatchNorm", f"{name}.relu", dim=dim)


def tdnnf(name, source, stride):
    before, after = (f"{-stride},0", f"0,{stride}") if stride else ("0", "0")
    return (
        layer(f"{name}.l", "Tdnn", source, input_dim=12, output_dim=4, time_offsets=before, use_bias="false")
        + layer(f"{name}.a", "Tdnn", f"{name}.l", input_dim=4, output_dim=12, time_offsets=after)
        + relu_batch_norm(f"{name}.b", f"{name}.a", 12)
        + layer(f"{name}.d", "GeneralDropout", f"{name}.b", dim=12, dropout_proportion=0.2, continuous="true")
        + layer(name, "NoOp", f"Sum(Scale(0.66, {source}), {name}.d)", dim=12)
    )


def fast_lstm(name, source, dim, delay, dropout=False):
    """With a cell of 5, and a projection of 6 of which 3 recur."""
    mask = (
        layer(f"{name}.mask", "DropoutMask", f"{name}.mask", output_dim=3, dropout_proportion=0.25) if dropout else ""
    )
    gates = f"Append({name}.all, IfDefined(Offset({name}.c_trunc, {delay})){f', {name}.mask' if dropout else ''})"
    return (
        affine(f"{name}.all", f"Append({source}, IfDefined(Offset({name}.r_trunc, {delay})))", dim + 3, 20)
        + mask
        + layer(f"{name}.cell", "LstmNonlinearity", gates, cell_dim=5, use_dropout=str(dropout).lower())
        + part(f"{name}.c", f"{name}.cell", 0, 5)
        + part(f"{name}.m", f"{name}.cell", 5, 5)
        + affine(name, f"{name}.m", 5, 6)
        + part(f"{name}.r", name, 0, 3)
        + layer(f"{name}.cr", "BackpropTruncation", f"Append({name}.c, {name}.r)", dim=8, scale=0.85)
        + part(f"{name}.c_trunc", f"{name}.cr", 0, 5)
        + part(f"{name}.r_trunc", f"{name}.cr", 5, 3)
    )


def output(source):
    return f"output-node name=output input={source}\n"


def convolution(name, source, depth, height, **settings):
    return layer(
        name, "TimeHeightConvolution", source, num_filters_in=depth, height_in=height, num_filters_out=3, **settings
    )


IVECTOR = "input-node name=ivector dim=3\n"
SPLICED = "Append(Offset(input, -1), input, Offset(input, 1), ReplaceIndex(ivector, t, 0))"
FIRST = IVECTOR + layer("lda", "FixedAffine", SPLICED, input_dim=21, output_dim=12) + relu_batch_norm("t1", "lda", 12)
TDNNF = (
    FIRST
    + tdnnf("t2", "t1", 1)
    + tdnnf("t3", "t2", 0)
    + tdnnf("t4", "t3", 3)
    + layer("prefinal", "Linear", "t4", input_dim=12, output_dim=5)
    + affine("scores", "prefinal", 5, 6)
    + output("scores")
    + layer("xent", "LogSoftmax", "prefinal", dim=5)
    + "output-node name=output-xent input=xent\n"
)
TDNN_LSTM = (
    FIRST
    + fast_lstm("l1", "t1", 12, -3, dropout=True)
    + affine("t2", "Append(Offset(l1, -3), l1, Offset(l1, 3))", 18, 7)
    + layer("n2", "Normalize", "t2", dim=7, target_rms=0.5)
    + fast_lstm("l2", "n2", 7, -3)
    + output("Offset(l2, 5)")
)
BIDIRECTIONAL = (
    fast_lstm("f", "Append(Offset(input, -2), Offset(input, 2))", 12, -2)
    + fast_lstm("b", "Append(Offset(input, -1), Offset(input, 1))", 12, 3)
    + output("Append(f, b, IfDefined(Offset(f, -4)), IfDefined(Offset(b, 4)))")
)
PLAIN_RECURRENCE = (
    affine("a", "Append(input, IfDefined(Offset(h, -1)), IfDefined(Offset(h, -3)))", 14, 4)
    + layer("peep", "NaturalGradientPerElementScale", "IfDefined(Offset(h, -2))", dim=4, param_stddev=1)
    + layer("gate", "Sigmoid", "Sum(a, peep)", dim=4)
    + layer("new", "Tanh", "a", dim=4)
    + layer(
        "product", "ElementwiseProduct", "Append(new, Sum(Scale(-1.0, gate), Const(1.0, 4)))", input_dim=8, output_dim=4
    )
    + layer("h", "ClipGradient", "product", dim=4)
    + output("h")
)
CNN = (
    IVECTOR
    + layer("iv", "Linear", "ReplaceIndex(ivector, t, 0)", input_dim=3, output_dim=6)
    + layer("mix", "Permute", "Append(input, iv)", column_map="0,6,1,7,2,8,3,9,4,10,5,11")
    + convolution(
        "c1", "mix", 2, 6, height_out=6, height_offsets="-1,0,1", time_offsets="-1,0,1", required_time_offsets=0
    )
    + layer("b1", "BatchNorm", "c1", dim=18, block_dim=3, target_rms=0.5)
    + convolution("c2", "b1", 3, 6, height_out=3, height_subsample_out=2, height_offsets="-1,0,1", time_offsets="-2,0")
    + output("c2")
)
OTHERS = {
    "p": ("Pnorm", {"input_dim": 6, "output_dim": 2}),
    "n": ("Normalize", {"dim": 6, "block_dim": 3, "add_log_stddev": "true", "target_rms": 2}),
    "s": ("SumBlock", {"input_dim": 6, "output_dim": 2, "scale": 0.5}),
    "d": ("Dropout", {"dim": 6, "dropout_proportion": 0.3}),
    "o": ("PerElementOffset", {"dim": 6, "block_dim": 3, "param_stddev": 1}),
    "so": ("ScaleAndOffset", {"dim": 6, "block_dim": 2}),
    "e": ("PerElementScale", {"dim": 6, "param_stddev": 1}),
    "k": ("ConstantFunction", {"input_dim": 6, "output_dim": 2, "output_stddev": 1}),
    "soft": ("Softmax", {"dim": 6}),
    "log": ("LogSoftmax", {"dim": 6}),
    "spec": ("SpecAugmentTimeMask", {"dim": 6}),
    "a": ("Affine", {"input_dim": 6, "output_dim": 2}),
}
COMPONENTS = "".join(layer(name, kind, "input", **settings) for name, (kind, settings) in OTHERS.items()) + output(
    f"Append({', '.join(OTHERS)}, IfDefined(Offset(a, -2)), Failover(Offset(p, 3), Const(0.0, 2)))"
)
TOPOLOGY = """<Topology> <TopologyEntry> <ForPhones> 1 2 3 4 5 6 </ForPhones>
<State> 0 <PdfClass> 0 <Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State> </TopologyEntry> </Topology>"""


def run(command):
    result = subprocess.run(command, shell=True, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def text_of(array):
    return "[ " + "\n".join(" ".join(map(str, row)) for row in array) + " ]\n"


def with_statistics(text):
    """A new model has no statistics, and zeros for the parameters of ScaleAndOffset."""

    def fill(match):
        size = int(match[1])
        mean, variance = text_of(normal(1, size)), text_of(RANDOM.uniform(0.5, 2, (1, size)))
        return f"<BlockDim> {size} {match[2]} <Count> 100 <StatsMean> {mean} <StatsVar> {variance} </Batch"

    text = re.sub(r"<BlockDim> (\d+) (<Epsilon>[^/]*?) <Count>[^/]*</Batch", fill, text)
    return re.sub(r"<Scales>[^<]*<Offsets>[^<]*", "<Scales> [ 0 -1.5 ] <Offsets> [ 0.5 2 ] ", text)


def record(name, config, frames, subsampling, file="final.raw", with_priors=False):
    model = new_case(name) / file
    Path("config").write_text("input-node name=input dim=6\n" + config)
    Path("raw").write_text(with_statistics(run("nnet3-init --binary=false --srand=1 config -")))
    binary = f"--binary={str(not file.endswith('.txt')).lower()}"
    if ".mdl" in file:
        Path("topo").write_text(TOPOLOGY)
        Path("priors").write_text(text_of(RANDOM.uniform(0.1, 0.3, (1, 6))))
        run("gmm-init-mono topo 6 mono tree && copy-transition-model mono moves && nnet3-am-init moves raw am")
        run(f"nnet3-am-adjust-priors am priors am && nnet3-am-copy {binary} am {model}")
    else:
        run(f"nnet3-copy {binary} raw {model}")

    inputs = {"input": normal(frames, 6)}
    Path("features").write_text("u " + text_of(inputs["input"]))
    # The whole utterance is one chunk, so that no recurrence starts again.
    options = f"--use-gpu=no --frames-per-chunk=600 --frame-subsampling-factor={subsampling}"
    if IVECTOR in config:
        inputs["ivector"] = normal(1, 3)
        Path("ivectors").write_text("u " + text_of(inputs["ivector"]))
        options += " --ivectors=ark:ivectors"
    source = f"--use-priors=true {model}" if with_priors else "raw"
    rows = run(f"nnet3-compute {options} {source} ark:features ark,t:-").split("[")[1].split("]")[0].strip()
    result = np.array([row.split() for row in rows.splitlines()], np.float32)
    wanted = "log-likelihoods" if with_priors else "output"
    finish_case(
        model, inputs, {wanted: result}, ["--frame-subsampling", str(subsampling)] + ["--output", wanted] * with_priors
    )


if __name__ == "__main__":
    with recording("kaldi"):
        record("tdnnf", TDNNF, 20, 3, "final.mdl")
        record("tdnnf-text-priors", TDNNF, 7, 1, "final.mdl.txt", with_priors=True)
        record("tdnnf-one-frame", TDNNF, 1, 3)
        record("tdnn-lstm", TDNN_LSTM, 23, 3, "final.mdl")
        record("tdnn-lstm-all-frames", TDNN_LSTM, 11, 1)
        record("tdnn-lstm-even-frames", TDNN_LSTM, 12, 2)
        record("bidirectional", BIDIRECTIONAL, 14, 1)
        record("bidirectional-subsampled", BIDIRECTIONAL, 14, 3)
        record("bidirectional-one-frame", BIDIRECTIONAL, 1, 1)
        record("plain-recurrence", PLAIN_RECURRENCE, 9, 1)
        record("cnn", CNN, 8, 1)
        record("cnn-text", CNN, 8, 3, "final.txt")
        record("components", COMPONENTS, 5, 1)
        record("components-text", COMPONENTS, 6, 2, "final.txt")

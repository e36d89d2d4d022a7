"""Windows, products, resampling and detection give what OpenVINO gives, in every version of each op."""

from itertools import product

import numpy as np
import pytest
from openvino_models import Cases, assert_agrees, op

AUTO_PADS = ["explicit", "valid", "same_upper", "same_lower"]
TRANSFORMATIONS = ["half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn", "align_corners"]
case = Cases()


def window(axes, auto_pad, **others):
    lists = {"strides": [2, 1, 3], "pads_begin": [1, 0, 1], "pads_end": [0, 1, 1], **others}
    return {"auto_pad": auto_pad, **{name: entries[:axes] for name, entries in lists.items()}}


def picture(net, axes, channels=4):
    return net.input(2, channels, *[8, 7, 6][:axes])


@case
def convolutions(net):
    for axes, auto_pad in product([1, 2, 3], AUTO_PADS):
        x, kernel, moves = picture(net, axes), [3, 2, 2][:axes], window(axes, auto_pad, dilations=[2, 3, 1])
        yield op("Convolution", 1, x, net.values(5, 4, *kernel), **moves)
        yield op("GroupConvolution", 1, x, net.values(2, 3, 2, *kernel), **moves)


@case
def transposed_convolutions(net):
    for axes, auto_pad in product([1, 2, 3], AUTO_PADS):
        x, kernel = picture(net, axes), [3, 2, 4][:axes]
        moves = window(axes, auto_pad, dilations=[2, 1, 1], output_padding=[1, 0, 1])
        for size in [[], [[17, 7, 18][:axes]]] if auto_pad.startswith("same") else [[]]:
            yield op("ConvolutionBackpropData", 1, x, net.values(4, 5, *kernel), *size, **moves)
            yield op("GroupConvolutionBackpropData", 1, x, net.values(2, 2, 3, *kernel), *size, **moves)


@case
def max_pools(net):
    for axes, auto_pad, rounding in product([1, 2, 3], AUTO_PADS, ["floor", "ceil"]):
        x, moves = picture(net, axes), window(axes, auto_pad, kernel=[3, 2, 3])
        yield op("MaxPool", 1, x, rounding_type=rounding, **moves)
        yield op("MaxPool", 8, x, rounding_type=rounding, dilations=[2, 1, 1][:axes], axis=axes - 1, **moves)
    yield op("MaxPool", 14, x, rounding_type="ceil_torch", dilations=[1, 1, 1], index_element_type="i32", **moves)
    yield op("MaxPool", 1, net.given(np.arange(48, dtype=np.uint8).reshape(1, 2, 24)), **window(1, "valid", kernel=[2]))


@case
def average_pools(net):
    # Rounding up with pads that count is where OpenVINO's CPU differs: writer_test.py has that case.
    ways = [("floor", False), ("floor", True), ("ceil_torch", True)]
    for axes, auto_pad, (rounding, excluded) in product([1, 2, 3], AUTO_PADS, ways):
        moves = window(axes, auto_pad, kernel=[4, 2, 3]) | {"exclude-pad": excluded}
        yield op("AvgPool", 1 if rounding == "floor" else 14, picture(net, axes), rounding_type=rounding, **moves)
    yield op("AvgPool", 16, picture(net, 3), dilations=[1, 1, 1], **moves)


@case
def windows_over_unknown_sizes(net):
    x = net.input(2, 4, 9, 8, declared=[-1, 4, -1, -1])
    moves = window(2, "same_lower", dilations=[1, 2])
    yield op("Convolution", 1, x, net.values(3, 4, 2, 2), **moves)
    yield op("MaxPool", 14, x, kernel=[2, 2], **moves).output(0)
    yield op("ConvolutionBackpropData", 1, x, net.values(4, 3, 3, 3), net.given([18, 9]), **moves)


@case
def matrix_products(net):
    for a, b in [([5], [5]), ([5], [2, 5, 3]), ([2, 3, 5], [5]), ([2, 1, 3, 5], [4, 5, 6]), ([3, 5], [5, 1])]:
        for flip_a, flip_b in product([False, True], repeat=2):
            left = a[:-2] + a[:-3:-1] if flip_a else a
            right = b[:-2] + b[:-3:-1] if flip_b else b
            yield op("MatMul", 1, net.input(*left), net.input(*right), transpose_a=flip_a, transpose_b=flip_b)
    integers = net.given(np.arange(-4, 5, dtype=np.int32).reshape(3, 3))
    yield op("MatMul", 1, integers, integers)


@case
def attention(net):
    operands = [net.input(2, 3, 4, 8, declared=[-1, 3, -1, -1]), net.input(2, 3, 4, 8), net.input(2, 3, 4, 8)]
    visible = net.given(np.tri(4, k=1, dtype=bool))
    for extra in [[], [net.input(2, 1, 1, 4)], [visible], [net.input(4, 4), 0.7], [0.0, 0.7]]:
        yield op("ScaledDotProductAttention", 13, *operands, *extra, causal=False)
    yield op("ScaledDotProductAttention", 13, *operands, causal=True)
    yield op("ScaledDotProductAttention", 13, net.input(2, 3, 8), net.input(1, 5, 8), net.input(1, 5, 8), causal=False)


def interpolate(x, target, axes=(2, 3), **attributes):
    by = "scales" if isinstance(target[0], float) else "sizes"
    return op("Interpolate", 11, x, target, axes, shape_calculation_mode=by, **attributes)


@case
def nearest_interpolation(net):
    x = net.input(1, 2, 8, 6)
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "simple"]
    for transformation, rounding, target in product(TRANSFORMATIONS, roundings, [[4, 12], [1.7, 0.6], [1, 9]]):
        yield interpolate(
            x, target, mode="nearest", coordinate_transformation_mode=transformation, nearest_mode=rounding
        )


@case
def filtered_interpolation(net):
    x = net.input(1, 2, 8, 6)
    for transformation, mode, target in product(
        TRANSFORMATIONS, ["linear", "linear_onnx", "cubic"], [[3, 13], [1.7, 0.6]]
    ):
        yield interpolate(x, target, mode=mode, coordinate_transformation_mode=transformation, cube_coeff=-0.6)
    for mode, target in product(["linear", "bilinear_pillow", "bicubic_pillow"], [[3, 4], [3, 9], [11, 13]]):
        # OpenVINO's CPU kernel leaves out the antialiasing of "linear"; a constant takes its reference code.
        yield interpolate(
            net.values(1, 2, 8, 6) if mode == "linear" else x, target, mode=mode, antialias=True, cube_coeff=-0.5
        )
    yield interpolate(net.input(1, 2, 3, 4, 5), [5, 3, 7], [2, 3, 4], mode="linear_onnx")
    yield interpolate(x, [13, 5], [3, 2], mode="linear_onnx", pads_begin=[0, 0, 1, 0], pads_end=[0, 0, 0, 2])


@case
def older_interpolation(net):
    x = net.input(1, 2, 8, 6)
    for mode, aligned in product(["nearest", "linear", "cubic"], [False, True]):
        yield op("Interpolate", 1, x, [5, 9], axes=[2, 3], mode=mode, align_corners=aligned)
    for by in ["sizes", "scales"]:
        yield op("Interpolate", 4, x, [12, 15], [1.5, 2.5], [2, 3], mode="linear_onnx", shape_calculation_mode=by)
        yield op("Interpolate", 4, x, [1, 2, 4, 12], [1.0, 1.0, 0.5, 2.0], mode="nearest", shape_calculation_mode=by)
    yield op("Interpolate", 11, x, net.given([1, 2, 16, 3]), mode="nearest", shape_calculation_mode="sizes")


@case
def grid_samples(net):
    x, grid = net.input(2, 3, 5, 4), net.input(2, 6, 7, 2, low=-2.5, high=2.5)
    for mode, padding, aligned in product(
        ["bilinear", "bicubic", "nearest"], ["zeros", "border", "reflection"], [0, 1]
    ):
        yield op("GridSample", 9, x, grid, mode=mode, padding_mode=padding, align_corners=bool(aligned))


@case
def roi_aligns(net):
    boxes = net.given(np.float32([[1, 2, 13, 11], [-5.3, -4, 9, 30], [4, 4, 4.5, 5]]))
    operands = [net.input(2, 3, 9, 8), boxes, net.given([1, 0, 1])]
    for mode, ratio in product(["avg", "max"], [0, 2]):
        bins = {"pooled_h": 2, "pooled_w": 3, "sampling_ratio": ratio, "spatial_scale": 0.5, "mode": mode}
        yield op("ROIAlign", 3, *operands, **bins)
        for aligned in ["asymmetric", "half_pixel", "half_pixel_for_nn"]:
            yield op("ROIAlign", 9, *operands, aligned_mode=aligned, **bins)


@case
def prior_boxes(net):
    sizes = [net.given([3, 4]), net.given([30, 48])]
    caffe = {"min_size": [6.0, 9.0], "max_size": [12.0, 20.0], "aspect_ratio": [2.0, 3.0], "flip": True, "offset": 0.4}
    yield op("PriorBox", 1, *sizes, variance=[0.1, 0.1, 0.2, 0.2], **caffe)
    yield op(
        "PriorBox", 8, [3, 4], [30, 48], step=8.0, clip=True, variance=[0.3], min_max_aspect_ratios_order=False, **caffe
    )
    yield op(
        "PriorBox", 8, *sizes, min_size=[0.2, 0.4], aspect_ratio=[2.0], scale_all_sizes=False, step=-1.0, offset=0.5
    )
    for ratios in [{"fixed_ratio": [2.0]}, {"aspect_ratio": [2.0]}]:
        yield op("PriorBox", 8, *sizes, fixed_size=[8.0, 16.0], density=[2.0, 1.0], offset=0.5, **ratios)
    clusters = {"width": [5.0, 20.0], "height": [9.0, 14.0], "offset": 0.5, "variance": [0.1, 0.1, 0.2, 0.2]}
    for steps in [{}, {"step": 7.0, "clip": False}, {"step_w": 6.0, "step_h": 9.0}]:
        yield op("PriorBoxClustered", 1, *sizes, **steps, **clusters)


@case
def detection_outputs(net):
    count, classes = 40, 4
    corners = net.values(count, 2, low=0, high=0.7)
    boxes = np.hstack([corners, corners + net.values(count, 2, low=0.2, high=0.5)])
    priors = net.given(np.stack([boxes.ravel(), net.values(count * 4, low=0.1, high=0.2)])[None])
    offsets, scores = net.input(2, count * 4), net.input(2, count * classes, low=0)
    usual = {"keep_top_k": [30], "top_k": 25, "nms_threshold": 0.3, "confidence_threshold": 0.2, "normalized": True}
    for changes in [
        {},
        {"code_type": "caffe.PriorBoxParameter.CENTER_SIZE", "clip_before_nms": True},
        {"keep_top_k": [-1], "clip_after_nms": True, "background_label_id": -1},
        {"keep_top_k": [-1], "top_k": -1, "background_label_id": 2},
        {"decrease_label_id": True},
    ]:
        yield op("DetectionOutput", 8, offsets, scores, priors, **usual | changes)
    yield op("DetectionOutput", 1, offsets, scores, priors, num_classes=classes, **usual)
    yield op("DetectionOutput", 8, net.input(2, count * classes * 4), scores, priors, share_location=False, **usual)
    small, bare = net.input(2, count * 4, low=-0.05, high=0.05), boxes.reshape(1, 1, -1)
    yield op("DetectionOutput", 8, small, scores, bare, variance_encoded_in_target=True, **usual)
    in_pixels = np.hstack([np.zeros((count, 1)), boxes * [30, 20, 30, 20]]).reshape(1, 1, -1)
    pixels = {"normalized": False, "input_width": 30, "input_height": 20, "variance_encoded_in_target": True}
    yield op("DetectionOutput", 8, small, scores, in_pixels, **usual | pixels)
    one = [net.input(1, count * 4), net.input(1, count * classes, low=0), priors]
    yield op(
        "DetectionOutput",
        8,
        *one,
        net.input(1, count * 2, low=0),
        net.input(1, count * 4),
        objectness_score=0.4,
        **usual,
    )


@case
def proposals(net):
    operands = [net.input(1, 12, 5, 6, low=0), net.input(1, 24, 5, 6), net.given(np.float32([40, 48, 1.5]))]
    usual = {"base_size": 8, "feat_stride": 8, "min_size": 6, "ratio": [0.5, 1.0, 2.0], "scale": [1.0, 3.0]}
    usual |= {"pre_nms_topn": 60, "post_nms_topn": 12, "nms_thresh": 0.5}
    yield op("Proposal", 1, *operands, **usual)
    for changes in [
        {"clip_before_nms": False, "clip_after_nms": True, "normalize": True},
        {"box_size_scale": 5.0, "box_coordinate_scale": 10.0},
    ]:
        yield op("Proposal", 4, *operands, **usual | changes)
    with_unused_rows = op("Proposal", 4, *operands, **usual | {"post_nms_topn": 70}).output(0)
    yield with_unused_rows
    yield op("ROIPooling", 2, net.input(1, 3, 5, 6), with_unused_rows, output_size=[2, 2], spatial_scale=0.125)


@case
def region_pools(net):
    regions = net.given(
        np.float32([[0, 1, 2, 13, 11], [1, 4.6, 3.2, 5.1, 3.9], [1, -3, 5, 30, 20], [0, 40, 40, 50, 50]])
    )
    yield op("ROIPooling", 2, net.input(2, 19, 8, 7), regions, output_size=[3, 2], spatial_scale=0.5)
    yield op(
        "PSROIPooling",
        1,
        net.input(2, 18, 8, 7),
        regions,
        mode="average",
        output_dim=2,
        group_size=3,
        spatial_scale=0.5,
    )


@case
def suppressions(net):
    operands = [net.input(2, 30, 4, low=0), net.input(2, 3, 30, low=0)]
    for opset, encoding, descending in product([5, 9], ["corner", "center"], [False, True]):
        options = {"box_encoding": encoding, "sort_result_descending": descending, "output_type": "i32"}
        yield op("NonMaxSuppression", opset, *operands, 8, 0.3, 0.2, **options)
    yield op("NonMaxSuppression", 9, *operands, [4], [0.5])
    yield op("NonMaxSuppression", 9, *operands, 4, 0.5, 2.0, 0.0)


@pytest.mark.parametrize("build", case)
def test_agrees_with_openvino(build, tmp_path):
    assert_agrees(build, tmp_path)

"""benchmark_app's page and trace, and the flags that it has only because OpenVINO's has them."""

import json
import re
from html.parser import HTMLParser

import pytest
from programs import benchmark_app, error_of
from small_models import DEMO_MODEL, dense_model

HOSTILE = '<script src="x">&amp;</td>'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_the_page_stands_alone_and_keeps_names_as_text(tmp_path):
    benchmark_app("-m", dense_model(tmp_path, layer=HOSTILE), "-niter", 5, "-html", tmp_path / "p.html")
    page = Page(tmp_path / "p.html")
    assert HOSTILE in page.text and "Latency of 5 inferences" in page.text
    assert "script" not in page.tags and not page.attributes & {"src", "href"}


def test_the_page_shows_devices_side_by_side_and_the_split(tmp_path):
    devices = ["-d", "CPU", "-d", "HETERO:FPGA,CPU", "--image", "small_fp16"]
    benchmark_app("-m", DEMO_MODEL, *devices, "-niter", 2, "-hint", "latency", "-html", tmp_path / "p.html")
    text = Page(tmp_path / "p.html").text
    assert (text.count("Time per layer"), text.count("Split over devices"), text.count("with no FPGA")) == (2, 1, 1)


def test_the_trace_nests_kernels_in_inferences(tmp_path):
    model = dense_model(tmp_path, layer=HOSTILE)
    benchmark_app("-m", model, "-niter", 150, "-nireq", 2, "-trace", tmp_path / "t.json")
    events = [event for event in json.loads((tmp_path / "t.json").read_text())["traceEvents"] if event["ph"] == "X"]
    assert sum(event["name"] == "inference" for event in events) == 100
    assert HOSTILE in {event["name"] for event in events}
    ends = {}
    for event in events:
        if event["name"] == "inference":
            assert event["ts"] >= ends.get(event["tid"], 0)
            start, ends[event["tid"]] = event["ts"], event["ts"] + event["dur"]
        assert start - 1e-6 <= event["ts"] <= event["ts"] + event["dur"] <= ends[event["tid"]] + 1e-6


@pytest.mark.parametrize("api", ["sync", "async"])
def test_the_rate_is_limited(tmp_path, api):
    text = benchmark_app("-m", dense_model(tmp_path), "-niter", 10, "-api", api, "-max_irate", 100).stdout
    assert float(re.search(r"Throughput: +([\d.]+)", text)[1]) <= 100


def test_counters_can_be_sorted():
    text = benchmark_app("-m", DEMO_MODEL, "-niter", 3, "-pcsort", "sort").stdout
    times = [float(time) for time in re.findall(r"\] +([\d.]+) +[\d.]+%", text.split("Total by")[0])]
    assert len(times) > 3 and times == sorted(times, reverse=True)


def test_other_flags_say_that_they_do_not_apply(tmp_path):
    model = dense_model(tmp_path)
    text = benchmark_app("-m", model, "-niter", 1, "-pin", "NO", "-layout", "[NC]", "-no_warmup").stdout
    assert text.count("does not apply to Tercet, and is ignored") == 3
    assert "-op: it does not apply" in error_of(benchmark_app("-m", model, "-op", "f16", check=False))

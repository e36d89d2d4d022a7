"""The archive of `./run package`, with an empty environment, and applications built by the system's own compiler."""

import os
import re
import shutil
import tempfile

import numpy as np
import pytest
from packages import TOOLS
from programs import BUILD, ROOT, execute, relative_error
from small_models import DEMO_MODEL, dense_case, dense_model

PLAIN = {"PATH": os.defpath}
# PoCL stands in for the system's drivers. It needs a linker, and a home for its cache.
OPENCL = {**PLAIN, "HOME": tempfile.gettempdir(), "OCL_ICD_VENDORS": ROOT / ".envs/opencl/etc/OpenCL/vendors"}
COMPILER = shutil.which("g++", path=os.defpath)
needs_compiler = pytest.mark.skipif(not COMPILER, reason="the system has no g++")


def configure(source, build, **settings):
    settings = {"CMAKE_CXX_COMPILER": COMPILER, "CMAKE_MAKE_PROGRAM": TOOLS / "ninja", **settings}
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    execute(TOOLS / "cmake", "-S", source, "-B", build, "-G", "Ninja", *definitions, env=PLAIN)


def build_sample(name, prefix, folder):
    configure(shutil.copytree(ROOT / "samples" / name, folder / name), folder / "build", CMAKE_PREFIX_PATH=prefix)
    execute(TOOLS / "cmake", "--build", folder / "build", env=PLAIN)
    return folder / "build"


def check_hello(program, model, device="CPU", environment=None, limit=1e-5):
    x, y = dense_case()
    result = execute(program, model, device, input=" ".join(map(str, x.ravel())), env=environment or {})
    assert relative_error(np.array(result.stdout.split(), float), y[0]) < limit
    return result


def test_it_loads_nothing_of_the_checkout_and_every_symbol_binds(archive, tmp_path):
    for binary in [*archive.glob("bin/*"), *archive.glob("lib/tercet/*.so")]:
        listing = execute("ldd", "-r", binary, env=PLAIN).stdout
        assert "not found" not in listing and "undefined" not in listing, listing
        for library in re.findall(r"=> (.*) \(0x", listing):
            assert library.startswith(str(archive)) or re.search(r"/lib(c|m|dl|rt|pthread|resolv)\.so", library)
    assert b"\0/etc/OpenCL/vendors\0" in (archive / "lib/libOpenCL.so.1").read_bytes()


def test_only_the_api_is_exported(archive):
    symbols = execute(TOOLS / "x86_64-conda-linux-gnu-nm", "-DC", "--defined-only", archive / "lib/libtercet.so").stdout
    assert "tercet::Core::compile_model" in symbols and "tercet::ops::Relu" in symbols
    for internal in "tercet::passes::", "tercet::Program::", "tercet::cache::", "tercet::ir::", " W fmt::":
        assert internal not in symbols


def test_it_converts_and_benchmarks_on_each_device(archive, tmp_path):
    execute(archive / "bin/tercet", "convert", DEMO_MODEL, "-o", tmp_path / "m.xml", env={})
    devices = ["-d", "CPU", "-d", "GPU", "-d", "HETERO:FPGA,CPU"]
    flags = ["-m", tmp_path / "m.xml", *devices, "-niter", 1, "-hint", "latency"]
    assert execute(archive / "bin/benchmark_app", *flags, env=OPENCL).stdout.count("Throughput:") == 3


@needs_compiler
def test_an_application_runs_on_each_device_and_only_onnx_loads_protobuf(archive, tmp_path):
    program, model = build_sample("hello_infer", archive, tmp_path) / "hello_infer", dense_model(tmp_path)
    check_hello(program, model, "GPU", OPENCL)
    check_hello(program, model, "FPGA", limit=1e-2)
    tracing = {"LD_DEBUG": "files"}
    assert "libprotobuf" in check_hello(program, model, "CPU", tracing).stderr
    execute(archive / "bin/tercet", "convert", model, "-o", tmp_path / "m.xml", env={})
    loaded = check_hello(program, tmp_path / "m.xml", "CPU", tracing).stderr
    assert "device_cpu" in loaded and not re.search("libprotobuf|importer_|libOpenCL", loaded)


@needs_compiler
def test_pkg_config_is_enough(archive, tmp_path):
    if not shutil.which("pkg-config", path=os.defpath):
        pytest.skip("the system has no pkg-config")
    (tmp_path / "tercet").symlink_to(archive)
    environment = PLAIN | {"PKG_CONFIG_PATH": tmp_path / "tercet/lib/pkgconfig"}
    flags = execute("pkg-config", "--cflags", "--libs", "tercet", env=environment).stdout.split()
    execute(COMPILER, "-std=c++20", ROOT / "samples/custom_op/main.cpp", *flags, "-o", tmp_path / "app", env=PLAIN)
    assert execute(tmp_path / "app", tmp_path / "m.xml", env={}).stdout.split() == ["0", "0", "9", "16"]


@needs_compiler
@pytest.mark.parametrize("installed", [True, False], ids=["installation", "build tree"])
def test_an_application_builds_without_the_archive(tmp_path, installed):
    prefix = BUILD
    if installed:
        execute(TOOLS / "cmake", "--install", BUILD, "--prefix", tmp_path / "first")
        prefix = (tmp_path / "first").rename(tmp_path / "moved")
    check_hello(build_sample("hello_infer", prefix, tmp_path) / "hello_infer", dense_model(tmp_path))


@needs_compiler
def test_a_plugin_built_outside_passes_the_installed_suite(archive, tmp_path):
    environment = {"TERCET_PLUGIN_PATH": build_sample("device_plugin", archive, tmp_path)}
    assert "a sample plugin" in execute(archive / "bin/tercet", "devices", env=environment).stdout
    suite = [archive / "bin/tercet_conformance", "--gtest_filter=*Pooling:*Resampling*"]
    assert "PASSED" in execute(*suite, env=environment | {"TERCET_CONFORMANCE_DEVICE": "MINIMAL"}).stdout
    assert execute(*suite, env={"TERCET_CONFORMANCE_DEVICE": "MINIMAL"}, check=False).returncode != 0


def test_fetch_content_configures_with_parts_switched_off(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.25)
project(App LANGUAGES CXX)
include(FetchContent)
FetchContent_Declare(Tercet SOURCE_DIR "{ROOT}")
FetchContent_MakeAvailable(Tercet)
add_executable(app "{ROOT}/samples/hello_infer/main.cpp")
target_link_libraries(app PRIVATE Tercet::runtime)
""")
    settings = {"CMAKE_CXX_COMPILER": TOOLS / "x86_64-conda-linux-gnu-clang++", "CMAKE_PREFIX_PATH": TOOLS.parent}
    configure(tmp_path, tmp_path / "build", **settings, TERCET_WITH_FPGA="OFF", TERCET_WITH_ONNX="OFF")
    commands = execute(TOOLS / "ninja", "-C", tmp_path / "build", "-t", "commands", "app").stdout
    everything = execute(TOOLS / "ninja", "-C", tmp_path / "build", "-t", "commands", "all").stdout
    assert "libtercet.so" in commands and "device_cpu.so" in everything
    assert not re.search("device_fpga|importer_onnx|tercet_tests|benchmark_app", everything)

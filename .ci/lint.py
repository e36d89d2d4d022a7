"""Runs every linter over the project. clang-tidy's clean results are cached per file, by preprocessed content."""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(sys.executable).parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tercet" / "clang-tidy"


def project_files(paths: list[str], *suffixes: str) -> list[str]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return sorted(name for name in names if name.endswith(suffixes) and (ROOT / name).exists())


def passes(tool: str, options: list[str], files: list[str]) -> bool:
    return not files or subprocess.run([TOOLS / tool, *options, *files], cwd=ROOT, check=False).returncode == 0


def tidy_key(entry: dict[str, str], configuration: bytes) -> str:
    """A digest of all that clang-tidy reads for one file, the same wherever the project is checked out."""
    arguments = shlex.split(entry["command"])
    output = arguments.index("-o")
    del arguments[output : output + 2]
    # -C keeps comments, where NOLINT stands.
    source = subprocess.run([*arguments, "-E", "-C", "-w"], cwd=entry["directory"], capture_output=True, check=False)
    content = configuration + entry["command"].encode() + source.stdout + source.stderr
    return hashlib.sha256(content.replace(bytes(ROOT), b"")).hexdigest()


def tidy_file(entry: dict[str, str], configuration: bytes) -> bool:
    stamp = CACHE / tidy_key(entry, configuration)
    if stamp.exists():
        return True
    command = [str(TOOLS / "clang-tidy"), "--quiet", "-p", str(ROOT / "build"), entry["file"]]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def tidy(files: list[str]) -> bool:
    configuration = (ROOT / ".clang-tidy").read_bytes() + subprocess.check_output([TOOLS / "clang", "-dumpversion"])
    entries = {entry["file"]: entry for entry in json.loads((ROOT / "build/compile_commands.json").read_text())}
    sources = [str(ROOT / name) for name in files if name.endswith(".cpp")]
    unbuilt = [source for source in sources if source not in entries]
    for source in unbuilt:
        print(f"{source}: no target builds this file")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda name: tidy_file(entries[name], configuration), set(sources) - set(unbuilt)))
    return all(results) and not unbuilt


def rtl_is_clean(image: str) -> bool:
    tools = ROOT / ".envs/rtl/bin"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([ROOT / "build/bin/write_rtl", ROOT / image, folder], check=True)
        command = [str(tools / "verilator"), "--lint-only", "--quiet", "-Wall", "lint.vlt", "dla_pkg.sv", "dla_top.sv"]
        environment = os.environ | {"PATH": f"{tools}:{os.environ['PATH']}"}
        version = subprocess.check_output([command[0], "--version"], env=environment)
        sources = [path.read_bytes() for path in sorted(Path(folder).iterdir())]
        stamp = CACHE / hashlib.sha256(b"\0".join([version, " ".join(command[1:]).encode(), *sources])).hexdigest()
        if not stamp.exists() and subprocess.run(command, cwd=folder, env=environment, check=False).returncode == 0:
            stamp.touch()
        return stamp.exists()


def verilator(files: list[str]) -> bool:
    """Lints the overlay as each image configures it, but for those that only test the area model."""
    images = [str(Path(name).parent) for name in project_files([":!*/unfitted/*"], "/architecture.json")]
    return not files or all(rtl_is_clean(image) for image in images)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run lint", description=__doc__)
    parser.add_argument("--fix", action="store_true", help="reformat files in place")
    parser.add_argument("paths", nargs="*", help="lint only these files or folders")
    arguments = parser.parse_args()
    cpp = project_files(arguments.paths, ".cpp", ".hpp")
    python = project_files(arguments.paths, ".py")
    rtl = project_files(arguments.paths, ".sv")
    fix = arguments.fix
    CACHE.mkdir(parents=True, exist_ok=True)
    results = {
        "clang-format": passes("clang-format", ["-i"] if fix else ["--dry-run", "--Werror"], cpp),
        "ruff check": passes("ruff", ["check", "--quiet", *(["--fix"] if fix else [])], python),
        "ruff format": passes("ruff", ["format", "--quiet", *([] if fix else ["--diff"])], python),
        "mypy": passes("mypy", [], [name for name in python if not name.startswith("tests/")]),
        "clang-tidy": tidy(cpp),
        "Verilator": verilator(rtl),
    }
    failed = [tool for tool, passed in results.items() if not passed]
    count = len(cpp) + len(python) + len(rtl)
    print(f"lint: {', '.join(failed)} found faults" if failed else f"lint: {count} files are clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

"""Installs a build of Tercet into a folder that needs only the system's C library, and can be moved."""

import argparse
import json
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

SYSTEM_DRIVERS = b"/etc/OpenCL/vendors"


def patchelf(*arguments: str | Path) -> str:
    return subprocess.run(["patchelf", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def needs(binary: Path) -> list[str]:
    return patchelf("--print-needed", binary).split()


def binaries_in(folder: Path) -> list[Path]:
    def is_binary(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(4) == b"\x7fELF"

    return sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink() and is_binary(path))


def cmake_setting(build: Path, name: str) -> str:
    found = re.search(rf"^{name}:\w+=(.*)$", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    return found[1] if found else ""


def copy_dependencies(folder: Path, prefixes: list[Path]) -> None:
    """What the prefixes do not have is the system's."""
    pending = binaries_in(folder)
    while pending:
        for name in needs(pending.pop()):
            sources = [prefix / "lib" / name for prefix in prefixes if (prefix / "lib" / name).exists()]
            if sources and not (folder / "lib" / name).exists():
                pending.append(Path(shutil.copyfile(sources[0], folder / "lib" / name)))


def use_system_drivers(loader: Path) -> None:
    """conda's OpenCL loader has its environment's own folder of drivers compiled in."""
    pattern = rb"(?<=\0)/[^\0]+" + re.escape(SYSTEM_DRIVERS) + rb"(?=\0)"
    loader.write_bytes(re.sub(pattern, lambda path: SYSTEM_DRIVERS.ljust(len(path[0]), b"\0"), loader.read_bytes()))


def copy_licences(folder: Path, prefixes: list[Path]) -> None:
    """Those of each conda package that a library came from."""
    libraries = {f"lib/{path.name}" for path in (folder / "lib").iterdir()}
    for record in (path for prefix in prefixes for path in prefix.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if libraries.intersection(package["files"]):
            target = folder / "share/tercet/licenses" / f"{package['name']}-{package['version']}"
            target.mkdir(parents=True)
            (target / "SUMMARY").write_text(f"{package['name']} from conda-forge, under {package.get('license')}\n")
            texts = Path(package.get("extracted_package_dir", record)) / "info/licenses"
            if texts.is_dir():
                shutil.copytree(texts, target, dirs_exist_ok=True)


def keep_symbols_local(binary: Path) -> None:
    """Makes GNU's unique symbols weak. The loader would share them with any other libstdc++ in the process, whatever
    its name, and the two would then number their locales' facets in one table."""
    dynamic_symbols, unique, weak, symbol_size, binding_offset = 11, 10, 2, 24, 4
    content = bytearray(binary.read_bytes())
    sections, header_size, count = struct.unpack_from("<40xQ10xHH", content)
    for header in range(sections, sections + count * header_size, header_size):
        kind, start, size = struct.unpack_from("<4xI16xQQ", content, header)
        for place in range(start + binding_offset, start + size, symbol_size) if kind == dynamic_symbols else []:
            if content[place] >> 4 == unique:
                content[place] = weak << 4 | content[place] & 0xF
    binary.write_bytes(content)


def rename_libraries(folder: Path) -> None:
    """Gives them names of their own. An older libstdc++ or TBB that Python has loaded would be taken for ours."""
    libraries = [path for path in (folder / "lib").iterdir() if path.is_file() and not path.is_symlink()]
    names = {}
    for library in libraries:
        name = patchelf("--print-soname", library).strip() or library.name
        names[name] = name.replace(".so", "-tercet.so", 1)
        patchelf("--set-soname", names[name], library.rename(library.with_name(names[name])))
    for link in [path for path in (folder / "lib").iterdir() if path.is_symlink()]:
        link.unlink()
    for binary in binaries_in(folder):
        keep_symbols_local(binary)
        changes = [word for name in needs(binary) if name in names for word in ("--replace-needed", name, names[name])]
        if changes:
            patchelf(*changes, binary)


def set_search_paths(folder: Path) -> None:
    """Keeps those that are relative, and drops those of the build."""
    for binary in binaries_in(folder):
        own = [path for path in patchelf("--print-rpath", binary).strip().split(":") if path.startswith("$ORIGIN")]
        paths = dict.fromkeys([*own, f"$ORIGIN/{os.path.relpath(folder / 'lib', binary.parent)}"])
        patchelf("--force-rpath", "--set-rpath", ":".join(paths), binary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cmake", default="cmake")
    parser.add_argument("--for-wheel", action="store_true", help="only the libraries, under names of their own")
    args = parser.parse_args()

    component = ["--component", "runtime"] if args.for_wheel else []
    install = [args.cmake, "--install", args.build, "--prefix", args.folder, "--strip", *component]
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    for library in args.folder.glob("lib/libstdc++.so.*"):  # Nine tenths of it are for debuggers.
        subprocess.run([cmake_setting(args.build, "CMAKE_STRIP"), "--strip-unneeded", library], check=True)
    prefixes = [Path(prefix) for prefix in cmake_setting(args.build, "CMAKE_PREFIX_PATH").split(";") if prefix]
    copy_dependencies(args.folder, prefixes)
    copy_licences(args.folder, prefixes)
    for loader in args.folder.glob("lib/libOpenCL.so.*"):
        use_system_drivers(loader)
    if args.for_wheel:
        rename_libraries(args.folder)
    set_search_paths(args.folder)


if __name__ == "__main__":
    main()

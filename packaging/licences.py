"""Collects the licence texts of the conda packages that a built library loads or was compiled from.

Usage: licences.py LIBRARY FOLDER, in the environment that built it.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

Package = dict[str, Any]
PREFIX = Path(sys.prefix)
# Their code is compiled in, so no library of theirs is loaded.
COMPILED_IN = ["cxxopts", "eigen", "nanobind", "nlohmann_json", "onnxruntime-cpp"]
NOTICE = re.compile(r"^share/licenses/|/(LICENSE|ThirdPartyNotices\.txt)$")


def loaded_by(library: str) -> set[str]:
    """Relative to the environment. The system's C library is not passed on."""
    listing = subprocess.run(["ldd", library], capture_output=True, text=True, check=True).stdout
    paths = [Path(path).resolve() for path in re.findall(r"=> (.+) \(0x", listing)]
    return {str(path.relative_to(PREFIX.resolve())) for path in paths if path.is_relative_to(PREFIX.resolve())}


def texts_of(package: Package) -> dict[Path, Path]:
    """The files that it declares as its licences and those that it installs, by their names in the collection."""
    declared = Path(package["extracted_package_dir"]) / "info" / "licenses"
    if not declared.parent.is_dir():
        sys.exit(f"error: {package['name']} is no longer in conda's package cache; remove .conda and package again")
    texts = {Path(Path(name).name): PREFIX / name for name in package["files"] if NOTICE.search(name)}
    return texts | {path.relative_to(declared): path for path in declared.rglob("*") if path.is_file()}


def collect(library: str, folder: Path) -> None:
    records = [json.loads(path.read_text()) for path in (PREFIX / "conda-meta").glob("*.json")]
    packages = {package["name"]: package for package in records}
    owners = {name: package["name"] for package in records for name in package["files"]}
    index = ["The packages of conda-forge that this build holds, each with its texts in the folder of its name.", ""]
    for name in sorted({owners[path] for path in loaded_by(library)} | set(COMPILED_IN)):
        package = packages[name]
        texts = texts_of(package)
        if not texts:
            sys.exit(f"error: {name} has no licence text, so it cannot be passed on")
        if package["license"].startswith("GPL-3.0"):
            # GCC's packages hold only their exception to it. The linker's has the licence itself.
            linker = next(each for each in records if each["name"].startswith("ld_impl_"))
            texts[Path("COPYING3")] = texts_of(linker)[Path("COPYING3")]
        for relative, source in texts.items():
            (folder / name / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, folder / name / relative)
        index.append(f"{name} {package['version']}: {package['license']}")
    (folder / "README.txt").write_text("\n".join(index) + "\n")


if __name__ == "__main__":
    collect(sys.argv[1], Path(sys.argv[2]))

"""Build the course as a static site on JupyterLite: `python start.py site DIR`."""

import json
import os
import re
import shutil
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import downloads
from downloads import HERE
from packaging.utils import parse_wheel_filename

from toolkit.cli import visible
from toolkit.cli.export import export
from toolkit.cli.folders import material
from toolkit.course import folder as kit
from toolkit.errors import ToolkitError
from toolkit.templates import environment

SIGNATURE = b'<meta name="generator" content="tool-calling-lab site">'
KERNEL = "@jupyterlite/pyodide-kernel-extension"
# Front-end files, and jedi's 4,800 stubs for packages that the site does not have.
UNUSED = re.compile(r"\.data/data/|^jedi/third_party/(typeshed/stubs|django-stubs)/")


def build(course: Path, target: Path) -> None:
    check_target(course, target)
    contents = material(course)
    lessons = sorted(path.name for path in course.glob("notebooks/[!.]*.ipynb"))
    if not lessons:
        raise ToolkitError(f"There is no lesson in {course / 'notebooks'}.")
    packages, runtime = downloads.wheels("browser.txt"), downloads.pyodide()
    builders = downloads.wheels("jupyterlite.txt")
    print(visible(f"Building the site from {course}"), flush=True)
    with TemporaryDirectory() as scratch:
        tools, source, site = (Path(scratch, name) for name in ("tools", "source", "site"))
        for wheel in [*builders, *packages]:
            unpack_tools(wheel, tools, whole=wheel in builders)
        write(source / "files", contents)
        shutil.copy(HERE / "overrides.json", source)
        python = shutil.copytree(runtime, source / "static" / "pyodide")
        shims = tools / "labextensions" / KERNEL / "static" / "pypi"
        for wheel in [*packages, *shims.glob("*.whl")]:
            if not wheel.name.startswith("widgetsnbextension-3"):  # that one is for ipywidgets 7
                add_package(wheel, python)
        add_kit(contents, python)
        configure(source, names=lock(python))
        run_jupyterlite(tools, source, site)
        export(course, site / "read")
        front = environment().from_string((HERE / "index.html").read_text(encoding="utf-8"))
        (site / "index.html").write_text(front.render(lesson=lessons[0]), encoding="utf-8")
        publish(site, target)


def check_target(course: Path, target: Path) -> None:
    if any(target.is_relative_to(course / part) for part in ("notebooks", "data", "docs")):
        raise ToolkitError(f"{target} is inside the course's own files. Give another folder.")
    front = target / "index.html"
    is_ours = front.is_file() and SIGNATURE in front.read_bytes()
    if target.exists() and any(target.iterdir()) and not is_ours:
        raise ToolkitError(f"{target} is not from an earlier build. Give an empty folder.")


def unpack_tools(wheel: Path, tools: Path, whole: bool) -> None:
    """Take a wheel's JupyterLab extensions and, if `whole`, its Python too."""
    for name, content in read_wheel(wheel).items():
        if extension := name.partition("/share/jupyter/labextensions/")[2]:
            write(tools / "labextensions", {Path(extension): content})
        elif whole:
            write(tools, {Path(name): content})


def add_package(wheel: Path, python: Path) -> None:
    """Copy a wheel, less what a kernel has no use for, and any code compiled for Linux."""
    is_for_linux = "manylinux" in wheel.name
    files = {
        name: content
        for name, content in read_wheel(wheel).items()
        if not UNUSED.search(name) and not (is_for_linux and name.endswith(".so"))
    }
    package, version = wheel.name.split("-")[:2]
    name = f"{package}-{version}-py3-none-any.whl" if is_for_linux else wheel.name
    write_wheel(python / name, files)


def add_kit(contents: dict[Path, bytes], python: Path) -> None:
    """`toolkit` as it is, with the course's data and checks.

    On a plain http address a kernel cannot see the file list, and finds those in its package.
    """
    files = {
        path.relative_to(kit.ROOT).as_posix(): path.read_bytes()
        for path in sorted(kit.ROOT.glob("toolkit/**/[!.]*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    for name, content in contents.items():
        if name.parts[0] != "docs" and name.suffix != ".ipynb":
            files[f"toolkit_course/{name.as_posix()}"] = content
    files["jsonschema_rs.py"] = (HERE / "validator.py").read_bytes()
    files["toolkit_course/startup.py"] = (HERE / "startup.py").read_bytes()
    files["course-0.dist-info/METADATA"] = b"Metadata-Version: 2.1\nName: course\nVersion: 0\n"
    write_wheel(python / "course-0-py3-none-any.whl", files)


def lock(python: Path) -> list[str]:
    """Replace Pyodide's list of packages with ours. Returns their names."""
    packages = {}
    for wheel in sorted(python.glob("*.whl")):
        name, version, *_ = parse_wheel_filename(wheel.name)
        digest = downloads.digest(wheel)
        packages[name] = {
            "name": name,
            "version": str(version),
            "file_name": wheel.name,
            "sha256": digest,
            "install_dir": "site",
            "package_type": "package",
            "imports": [],
            "depends": [],  # Every package is loaded when a kernel starts.
        }
    path = python / "pyodide-lock.json"
    info = json.loads(path.read_bytes())["info"]
    path.write_text(json.dumps({"info": info, "packages": packages}), encoding="utf-8")
    return list(packages)


def configure(source: Path, names: list[str]) -> None:
    startup = f"/lib/python{downloads.PYTHON}/site-packages/toolkit_course/startup.py"
    options = {"packages": names, "env": {"PYTHONSTARTUP": startup}}
    kernel = {"disablePyPIFallback": True, "loadPyodideOptions": options}
    settings = {
        "appName": "Tool Calling Lab",
        "exposeAppInBrowser": True,
        "litePluginSettings": {f"{KERNEL}:kernel": kernel},
    }
    document = {"jupyter-lite-schema-version": 0, "jupyter-config-data": settings}
    (source / "jupyter-lite.json").write_text(json.dumps(document), encoding="utf-8")


def run_jupyterlite(tools: Path, source: Path, site: Path) -> None:
    command = [
        *(sys.executable, "-m", "jupyterlite_core", "build", "--apps=lab", "--no-sourcemaps"),
        *("--no-unused-shared-packages", "--ignore-sys-prefix", f"--output-dir={site}"),
        f"--FederatedExtensionAddon.extra_labextensions_path={tools / 'labextensions'}",
    ]
    variables = os.environ | {"PYTHONPATH": str(tools), "PYTHONUTF8": "1"}
    result = subprocess.run(command, cwd=source, env=variables, capture_output=True)
    if result.returncode:
        sys.stderr.buffer.write(result.stdout[-2000:] + result.stderr)
        raise ToolkitError("JupyterLite could not build the site; its output is above.")
    (site / ".nojekyll").touch()  # or GitHub Pages would leave out names that start with _


def publish(site: Path, target: Path) -> None:
    """Replace an earlier build, and keep what was added beside it, such as CNAME or .git."""
    for part in site.iterdir():
        if (target / part.name).is_dir():
            shutil.rmtree(target / part.name)
    shutil.copytree(site, target, dirs_exist_ok=True)


def write(folder: Path, contents: dict[Path, bytes]) -> None:
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def read_wheel(path: Path) -> dict[str, bytes]:
    with ZipFile(path) as wheel:
        return {name: wheel.read(name) for name in wheel.namelist() if not name.endswith("/")}


def write_wheel(path: Path, files: dict[str, bytes]) -> None:
    with ZipFile(path, "w") as wheel:
        for name, content in files.items():
            wheel.writestr(ZipInfo(name), content, ZIP_DEFLATED)  # undated, so that builds repeat


def main() -> None:
    parser = ArgumentParser(prog="python start.py site", description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    target = parser.parse_args().folder.expanduser().resolve()
    try:
        build(kit.current() or kit.ROOT, target)
    except (ToolkitError, OSError) as error:
        sys.exit(visible(str(error)))
    print(visible(f"The site is in {target}. docs/browser.md says how to publish it."))
    print("To try it, run `python -m http.server` there, and open http://localhost:8000.")


if __name__ == "__main__":
    main()

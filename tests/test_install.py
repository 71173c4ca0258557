"""The package as users install it. Run with `make test-install`; the git case tests the last commit."""

import json
import os
import subprocess
import sys

import pytest
from comfy_install import PACK

pytestmark = pytest.mark.install


def pip(*arguments, python=sys.executable):
    return subprocess.run([python, "-m", "pip", *arguments], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_outside_the_checkout(source, tmp_path):
    if source == "wheel":
        pip("wheel", "--no-deps", "--wheel-dir", tmp_path, PACK)
    package = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{PACK.as_uri()}"
    site = tmp_path / "site"
    pip("install", "--no-deps", "--target", site, package)
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}, "text": True}
    assert str(site) in subprocess.check_output([sys.executable, "-c", "import tpd_core; print(tpd_core)"], **options)
    table = json.loads(subprocess.check_output([site / "bin" / "tpd", "demo", "--clips", "1", "--json"], **options))
    assert table["standard"]["passes"] == 44 and (tmp_path / "tpd-demo.gif").exists()
    read = "from tpd_core.study.reading import read_study; print(len(read_study('paper').study.rows))"
    assert subprocess.check_output([sys.executable, "-c", read], **options).strip() == "400"
    study = [site / "bin" / "tpd", "run", "miniature", "--limit", "1", "--only", "CFG", "--json"]
    assert "<video" in (tmp_path / json.loads(subprocess.check_output(study, **options))["page"]).read_text()


def test_the_requirements_move_nothing_in_comfyuis_environment(comfy_install):
    def names(packages):
        return {package["name"].lower().replace("_", "-") for package in packages}

    python = comfy_install.python
    report = json.loads(
        pip("install", "-q", "--dry-run", "--report", "-", "-r", PACK / "requirements.txt", python=python)
    )
    installed = json.loads(pip("list", "--format", "json", python=python))
    assert not names(item["metadata"] for item in report["install"]) & names(installed)

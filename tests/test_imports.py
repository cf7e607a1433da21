"""Import rules that import-linter cannot express."""

import ast
import re
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
FIRST_PARTY = {"corpus_assets", "tests", "benchmarks"}
INSTALLED_BY_MAKEFILE = {"megatron"}


@cache
def find_imports(directory):
    """List each file under `directory` with every dotted name that it imports, at any depth."""
    imports = []
    for file in (ROOT / directory).rglob("*.py", recurse_symlinks=True):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                imports += [(str(file.relative_to(ROOT)), prefix + alias.name) for alias in node.names]
    return imports


def normalize_name(requirement):
    return re.sub("[_.]", "-", re.match(r"[\w.-]+", requirement)[0].lower())


@pytest.mark.parametrize(
    ("directory", "extras", "exempt"),
    [("corpus_assets", ["mixing", "hub"], set()), ("tests", ["mixing", "hub", "dev"], INSTALLED_BY_MAKEFILE)],
)
def test_every_imported_package_is_declared(directory, extras, exempt):
    optional = [requirement for extra in extras for requirement in PROJECT["optional-dependencies"][extra]]
    declared = set(map(normalize_name, PROJECT["dependencies"] + optional))
    distributions = packages_distributions()
    undeclared = {
        (package, file)
        for file, name in find_imports(directory)
        if (package := name.partition(".")[0]) not in {*sys.stdlib_module_names, *FIRST_PARTY, *exempt}
        and declared.isdisjoint(map(normalize_name, distributions.get(package, [package])))
    }
    assert not undeclared


def test_tests_import_neither_benchmarks_nor_test_modules():
    forbidden = re.compile(r"benchmarks\b|tests\.(\w+\.)*test_")
    assert not {(file, name) for file, name in find_imports("tests") if forbidden.match(name)}

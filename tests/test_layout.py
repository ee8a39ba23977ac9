from graphlib import TopologicalSorter

import grimp
from helpers import ROOT


def test_setup_lists_every_package():
    listed = {line.strip() for line in (ROOT / "setup.cfg").read_text().splitlines()}
    found = {
        ".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("mvdet/**/__init__.py")
    }
    assert found <= listed


def test_few_modules_lie_loose():
    assert len(list(ROOT.glob("mvdet/[!_]*.py"))) <= 3


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("mvdet", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_the_tests_mirror_the_packages():
    packages = {path.parent.name for path in ROOT.glob("mvdet/*/__init__.py")}
    assert {path.parent.name for path in ROOT.glob("tests/*/test_*.py")} == packages

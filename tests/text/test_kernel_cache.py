import os
import subprocess
import sys

HELPER = "from corpus_assets.text.jit import inline\nfrom toy.limits import STEP\n@inline\ndef step(): return STEP\n"
KERNEL = """
from corpus_assets.text.jit import kernel
from toy.helper import step
@kernel
def advance(value): return value + step()
print(advance(1), sum(advance.stats.cache_misses.values()))
"""


def test_kernel_compiles_once_and_recompiles_when_dependency_changes(tmp_path):
    toy, cache = tmp_path / "toy", tmp_path / "cache"
    toy.mkdir()
    for name, source in {"limits": "STEP = 1", "helper": HELPER, "main": KERNEL}.items():
        (toy / f"{name}.py").write_text(source)

    def run_processes(process_count):
        command, environment = [sys.executable, "-Bc", "import toy.main"], os.environ | {"NUMBA_CACHE_DIR": str(cache)}
        runs = [
            subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)
            for _ in range(process_count)
        ]
        return sorted(run.communicate()[0] for run in runs)

    assert run_processes(2) == ["2 0\n", "2 1\n"]
    (toy / "limits.py").write_text("STEP = 5")
    assert run_processes(1) == ["6 1\n"]
    assert len(list(cache.rglob("*.nbc"))) == 1

import subprocess
import sys

import pytest

from ranvier import limits

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has these caps.")

VERSION_2 = {
    "own": "0::/box/job",
    "box/job/memory.max": "max",
    "box/memory.max": "9000",
    "box/memory.current": "7000",
    "box/memory.stat": "anon 6500\nactive_file 100\ninactive_file 400",
}
VERSION_1 = {
    "own": "5:cpu:/other\n4:memory:/docker/abc",
    "memory/memory.limit_in_bytes": "9000",
    "memory/memory.usage_in_bytes": "7000",
    "memory/memory.stat": "total_rss 6500\ntotal_active_file 100\ntotal_inactive_file 400",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_free_memory_is_within_a_containers_cap_and_counts_its_cached_files(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(limits, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    assert limits.free_memory() == 2500


@pytest.mark.parametrize("limit", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_free_memory_is_what_a_limited_process_can_allocate(limit):
    script = f"""
import resource
from ranvier.limits import free_memory
resource.setrlimit(resource.{limit}, (2**28, 2**28))
free = free_memory()
bytes(free - 2**23)
print("fits")
bytes(free + 2**23)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.stdout == "fits\n"
    assert "MemoryError" in result.stderr

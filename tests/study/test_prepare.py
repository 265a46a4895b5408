import getpass
import hashlib
import re
import shutil
import subprocess
from pathlib import Path

from support import BUILD, INPUTS, KERNEL, SOURCE, Case, contents, prepared, replace, study


class PrepareTest(Case):
    def test_a_clone_elsewhere_prepares_the_same_bytes(self):
        clone = self.scratch / "another/place"
        made = shutil.ignore_patterns("build", ".*", "__pycache__", "node_modules")
        shutil.copytree(SOURCE, clone, ignore=made)
        unity = re.search(r"CMAKE_UNITY_BUILD:BOOL=(\w+)", (BUILD / "CMakeCache.txt").read_text())
        script = "source scripts/lib/setup.sh; use_toolchain; build_project resass-portable-runtime"
        command = ["env", f"RESASS_UNITY={unity[1] if unity else 'OFF'}", "bash", "-ec", script]
        self.assertExits(subprocess.run(command, cwd=clone, capture_output=True, text=True), 0)
        # Building the compiler again takes too long. It gets another hash, as on another machine.
        compiler = Path(shutil.copy(BUILD / "bin/resass", clone / "build/bin"))
        with compiler.open("ab") as file:
            file.write(b"\0")
        text = (INPUTS / "small.toml").read_text()
        (clone / "saved.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")

        program = clone / "build/bin/resass-study"
        done = study(
            "prepare", "saved.toml", "-o", "out", program=program, cwd=clone, TZ="Asia/Tokyo"
        )
        self.assertExits(done, 0, "6 cells")
        ours, theirs = contents(prepared()), contents(clone / "out")
        self.assertEqual([name for name in ours | theirs if ours.get(name) != theirs.get(name)], [])

    def test_the_folder_is_complete_and_names_no_place(self):
        files = contents(prepared())
        for name in (
            f"originals/{KERNEL}.cubin",
            f"kernels/converted/{KERNEL}.cubin.receipt.json",
            f"ir/converted/{KERNEL}/1-sass.mlir",
            "licences/inputs/flash-attn/LICENSE",
            "licences/resass/THIRD-PARTY.txt",
            "libresass_runtime.so.1",
        ):
            self.assertIn(name, files)
        self.assertIn(b'"warpgroups": 1', files[f"kernels/converted/{KERNEL}.cubin.receipt.json"])
        places = (SOURCE, BUILD, prepared().parent, f"{Path.home()}/", f"/{getpass.getuser()}/")
        for name, data in files.items():
            self.assertEqual([each for each in places if str(each).encode() in data], [], name)

    def local_study(self):
        original = shutil.copy(prepared() / f"originals/{KERNEL}.cubin", self.scratch / "k.cubin")
        pin = f'path = "k.cubin"\nsha256 = "{hashlib.sha256(original.read_bytes()).hexdigest()}"'
        path = self.scratch / "s.toml"
        path.write_text(re.sub("package.*\n.*\n.*", pin, (INPUTS / "small.toml").read_text()))
        return path

    def test_pins_are_enforced(self):
        package = shutil.copy(INPUTS / "small.toml", self.scratch / "p.toml")
        replace(package, "35f2", "0000")
        done = study("prepare", package, "-o", self.scratch / "out")
        self.assertExits(done, 2, "p.toml:9: the SHA-256 of flash-attn", " is 35f2")
        local = self.local_study()
        (self.scratch / "k.cubin").write_bytes(b"another")
        self.assertExits(study("prepare", local, "-o", self.scratch / "out"), 2, "s.toml:9: ")

    def test_a_failure_leaves_the_old_folder(self):
        old, local = self.copy(prepared()), self.local_study()
        replace(local, "--warpgroups", "--no-such-option")
        self.assertExits(study("prepare", local, "-o", old), 2, "s.toml:15: ", "--no-such-option")
        self.assertTrue(contents(old) == contents(prepared()))
        self.assertEqual(list(self.scratch.glob(".*")), [])

    def test_other_peoples_files_are_not_replaced(self):
        old = self.copy(prepared())
        (old / "notes.txt").write_text("mine")
        self.assertExits(study("prepare", INPUTS / "small.toml", "-o", old), 2, "didn't write")
        self.assertTrue((old / "notes.txt").exists())

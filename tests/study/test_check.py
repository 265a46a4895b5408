from resass.study.files import MANIFEST, Manifest
from resass.study.journal import lines_of, read_records

from support import KERNEL, Case, finished, prepared, replace, study


def hash_again(folder):
    """What someone would do to hide a change."""
    Manifest.of(folder, Manifest.read(folder / MANIFEST).kind).write(folder)


class CheckTest(Case):
    def test_untouched_folders_pass(self):
        self.assertExits(study("check", prepared()), 0, "the receipts agree")
        self.assertExits(study("check", finished(), "--against", prepared()), 0, "every figure")

    def test_each_altered_missing_or_added_file_is_named(self):
        folder = self.copy(prepared())
        replace(folder / "resass/study/timer.py", "1000", "1001")
        (folder / f"originals/{KERNEL}.cubin").unlink()
        (folder / "resass/extra.py").touch()
        named = ("timer.py: altered", f"{KERNEL}.cubin: missing", "extra.py: not in the manifest")
        self.assertExits(study("check", folder), 1, *named)

    def test_a_new_manifest_does_not_hide_a_swapped_kernel(self):
        folder = self.copy(prepared())
        (folder / f"kernels/converted/{KERNEL}.cubin").write_bytes(b"faster")
        replace(folder / "plan.json", '"rounds": 2', '"rounds": 1')
        hash_again(folder)
        self.assertExits(study("check", folder), 1, "isn't the file that", "plan.json: it isn't")
        done = study("check", finished(), "--against", folder)
        self.assertExits(done, 1, f"{KERNEL}.cubin: it differs")

    def test_a_new_manifest_does_not_hide_a_changed_figure(self):
        folder = self.copy(finished())
        replace(folder / "timings.csv", ",128.0,", ",129.0,")
        replace(folder / "summary.json", '"slower": 0', '"slower": 7')
        replace(folder / "report.html", "11.314", "99.314")
        hash_again(folder)
        self.assertExits(
            study("check", folder),
            1,
            "timings.csv: line 2: mean_us is 129.0, but the records give 128.0",
            "summary.json: comparisons[0].slower is 7, but the records give 0",
            "report.html: line ",
        )

    def test_changed_records_are_found(self):
        folder = self.copy(finished())
        records = read_records(folder)
        replace(folder / "records.jsonl", "[127.0,", "[927.0,")
        self.assertExits(study("check", folder), 1, "records.jsonl:5: the record doesn't match")

        records[4]["modes"]["graph"]["us"]["original"][0] = 927
        (folder / "records.jsonl").write_bytes(lines_of(records))
        self.assertExits(study("report", folder), 1, "records.jsonl: altered")
        hash_again(folder)
        self.assertExits(study("check", folder), 1, "mean_us is 128.0, but the records give 528.0")

    def test_a_changed_plan_is_found(self):
        folder = self.copy(finished())
        replace(folder / "plan.json", '"length": 128', '"length": 256')
        hash_again(folder)
        self.assertExits(study("check", folder), 1, "plan.json: it isn't the one that was prepared")

    def test_other_folders_get_a_clear_error(self):
        self.assertExits(study("check", self.scratch), 2, "neither a prepared study nor results")
        (self.scratch / MANIFEST).write_text("{")
        self.assertExits(study("check", self.scratch), 1, "damaged")
        (self.scratch / MANIFEST).write_text('{"format": "resass-study-results", "version": 2}')
        self.assertExits(study("check", self.scratch), 2, "has version 2")

"""Modules that have no code for the GPU are ported as they are loaded."""

from harness import Case, assembled, cubin, fatbin, keep, needs_mock, ptx


@needs_mock
class Ports(Case):
    def setUp(self):
        super().setUp()
        self.cache = self.scratch / "cache/kernels"
        self.old = fatbin((80, cubin("scale", arch="sm_80")))

    def loads(self, steps, *options):
        """What the driver was given. Devices 0 and 1 are sm_90, and 2 is sm_80."""
        options = options or [f"--port={self.cache}"]
        env = {"MOCK_SHOWS_LOADS": "1", "RESASS_CACHE": str(self.cache.parent)}
        return self.run_exec(*options, "--", "exec-client", "proc", *steps.split(), env=env)

    def test_every_way_to_load_gets_the_port(self):
        steps = " ".join(f"{way}={self.old}" for way in ("file", "module", "library", "wrapper"))
        self.assertEqual(self.loads(f"context=0 {steps}"), ["loaded 80 90"] * 4)
        self.assertReported("porting to sm_90")

    def test_a_cubin_is_replaced(self):
        steps = f"context=0 module={cubin('scale', arch='sm_80')}"
        self.assertEqual(self.loads(steps), ["loaded 90"])

    def test_it_is_the_default_and_a_second_run_uses_the_cache(self):
        steps = ["--", "exec-client", "proc", "context=0", f"module={self.old}"]
        self.run_exec(*steps, env={"RESASS_CACHE": str(self.cache.parent)})
        self.assertReported("porting to sm_90")
        self.assertEqual(self.loads(f"context=0 module={self.old}"), ["loaded 80 90"])
        self.assertReported("porting", 0)

    def test_processes_port_a_module_once_and_the_cache_shows_it(self):
        client = f"exec-client proc context=0 module={self.old}"
        script = f"for i in 1 2 3 4; do {client} & done; wait"
        env = {"MOCK_SHOWS_LOADS": "1"}
        lines = self.run_exec(f"--port={self.cache}", "sh", "-c", script, env=env)
        self.assertEqual(lines, ["loaded 80 90"] * 4)
        self.assertEqual([entry.suffix for entry in self.cache.glob("*/*")], [""])
        shown = self.run_exec("--cache", self.cache, "--show-cache")
        self.assertIn("ported  [a module for sm_90]", shown[-1])

    def test_code_that_runs_is_left_alone(self):
        through_ptx = fatbin((80, cubin("scale", arch="sm_80")), (80, keep(ptx("scale"), ".ptx")))
        steps = f"context=2 module={self.old} context=0 module={through_ptx}"
        self.assertEqual(self.loads(steps), ["loaded 80", "loaded 80 80"])
        self.assertEqual(self.report, "")

    def test_recording_ports_only_when_asked(self):
        steps = f"context=0 module={self.old}"
        self.assertEqual(self.loads(steps, "--record", self.folder), ["loaded 80"])
        self.assertEqual(self.loads(steps, "--record", self.folder, "--port"), ["loaded 80 90"])

    def test_a_kernel_that_is_declined_is_named(self):
        source = keep(ptx("scale") + ".visible .entry profiled() { pmevent 1; }", ".ptx")
        mixed = fatbin((80, assembled(source, "sm_80")))
        self.assertEqual(self.loads(f"context=0 module={mixed}"), ["loaded 80 90"])
        self.assertReported("some kernels were not ported")
        (report,) = self.cache.glob("*/*/report.txt")
        self.assertIn("profiled", report.read_text())

    def test_a_cache_that_others_can_write_is_refused(self):
        self.cache.mkdir(parents=True)
        self.cache.chmod(0o777)
        self.run_exec(f"--port={self.cache}", "--", "true", code=2)
        self.assertReported(str(self.cache))

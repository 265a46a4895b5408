"""`resass-exec --use` with programs that capture, read, edit and update graphs."""

from harness import Case, cubin

IN_TURNS = ["converted", "original", "converted"]


class Graphs(Case):
    def test_each_way_to_make_one(self):
        steps = f"{self.load} stream graph=stream graph=per-thread graph=beside graph=node"
        self.assertEqual(self.use(f"{steps} edit=nested", "--require"), ["converted"] * 5)

    def test_the_program_reads_its_own_nodes_and_edges(self):
        library = f"context=0 library={cubin('scale')} kernel=scale"
        for load in (self.load, library):
            lines = self.use(f"{load} edit=read", "--require")
            self.assertEqual(lines, ["converted", "1 edge, scale, count 4, untouched"])
            self.assertReported("replaced 2 of 2 launches")

    def test_edits_take_effect_and_meet_the_guards_again(self):
        ways = ("node", "executable", "any-node", "capture", "child")
        for route in ("link", "proc"):
            lines = self.use(self.load + "".join(f" edit={way}" for way in ways), route=route)
            self.assertEqual(lines, IN_TURNS * len(ways), self.report)
            self.assertReported("5  not replaced: guard 'short'")
            self.assertReported("warning", times=0)

    def test_a_failed_update_is_the_drivers_own(self):
        lines = self.use(f"{self.load} edit=mismatch", "--require")
        self.assertEqual(lines, ["error 910, cause 2", "converted"])

    def test_a_node_keeps_its_attributes(self):
        lines = self.use(f"{self.load} edit=priority edit=cluster")
        self.assertEqual(lines, ["converted", "original"])
        self.assertReported("1  not replaced: the launch has clusters")

    def test_require_fails_the_instantiation_or_the_update(self):
        self.assertEqual(self.use(f"{self.load} edit=cluster", "--require", code=9), ["error 800"])
        for way in ("executable", "capture"):
            lines = self.use(f"{self.load} edit={way}", "--require", code=9)
            self.assertEqual(lines, ["converted", "error 800"])

// The passes from a tile program to a Hopper program, in their order. See docs/passes.md.

include "mlir/Pass/PassBase.td"

class SchedulePass<string name, string text> : Pass<name, "::mlir::ModuleOp"> {
  let summary = text;
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect",
                           "::resass::hopper::HopperDialect", "::resass::thread::ThreadDialect"];
}

def Retile : SchedulePass<"retile", "Change the rows of a tile and the keys of a step"> {
  let options = [Option<"rows", "rows", "int", "128", "Rows of a tile, 64 for each warpgroup">,
                 Option<"keys", "keys", "int", "128", "Keys of a step">];
}

def SkipRescaling : SchedulePass<"skip-rescaling", "Rescale only when a row's maximum grows"> {
  let options = [Option<"doublings", "doublings", "int", "0",
                        "Let a weight reach two to this power first">];
}

def DeferSums : SchedulePass<"defer-sums", "Keep row sums split over threads until the loop ends">;

def BoundLoops : SchedulePass<"bound-loops",
    "Visit only the steps that a tile sees, and mask only those that it sees in part">;

def ClassifySteps : SchedulePass<"classify-steps",
    "Skip the steps that a mask in the score function hides, and drop it where it hides nothing">;

def MapWork : SchedulePass<"map-work", "Share the tiles among persistent blocks"> {
  let options = [Option<"entry", "entry", "std::string", [{"main"}], "Name of the entry point">,
                 Option<"cluster", "cluster", "int", "1", "Blocks that share a tile's rows">];
}

def PipelineCopies : SchedulePass<"pipeline-copies",
    "Turn loads into copies through rings, and contractions into asynchronous products"> {
  let options = [Option<"stages", "stages", "int", "2", "Stages of a ring of keys">,
                 Option<"rowStages", "row-stages", "int", "2", "Stages of a ring of rows">,
                 Option<"held", "held", "bool", "false", "Read tiles of rows into registers">];
}

def SpecializeWarps : SchedulePass<"specialize-warps",
    "Split the program between producer warps and math warpgroups"> {
  let options = [Option<"lean", "lean", "bool", "false", "Leave the producers the fewest registers">];
}

def OverlapProducts : SchedulePass<"overlap-products",
    "Run a step's last product during the next step's element-wise work"> {
  let options = [Option<"turns", "turns", "bool", "true",
                        "Make the warpgroups take turns to start products">];
}

def ChainTiles : SchedulePass<"chain-tiles",
    "Run a tile's last product and its stores during the next tile's first step">;

def PlaceShared : SchedulePass<"place-shared", "Give rings and barriers their addresses">;

#include "passes/recovery/prove/Notes.h"

using namespace resass;
using namespace resass::recovery;

/// No tile has fewer rows.
static constexpr size_t mostWords = 16;

static bool isOfLaunch(Expr term) { return !(term->uses & ~(UsesLoad | UsesFloat)); }

/// The note that `stores` make, if they write adjacent words under one condition.
static std::optional<Note> noteOf(Algebra &algebra, Solver &solver,
                                  llvm::ArrayRef<GlobalStore> stores) {
  Terms &terms = algebra.terms;
  Expr enabled = stores.front().enabled;
  Note note{algebra.address(stores.front().address) + stores.front().offset};
  for (const GlobalStore &store : stores) {
    Poly place = note.address + 4 * std::ssize(note.words);
    if (algebra.address(store.address) + store.offset != place || store.addition ||
        store.enabled != enabled || store.value->width != 32 || !isOfLaunch(store.value))
      return std::nullopt;
    note.words.push_back(store.value);
    note.witnesses.insert(store.origin);
  }
  note.isStored = Rewriter(terms, [&](Expr part) {
    return part->is(Opcode::BlockId) ? terms.constant(0) : nullptr;
  })(enabled);
  if (note.words.size() > mostWords || note.address.uses() || !isOfLaunch(note.isStored) ||
      !solver.proves(enabled, note.isStored))
    return std::nullopt;
  return note;
}

std::vector<Note> recovery::takeNotes(Algebra &algebra, Solver &solver, Execution &execution) {
  auto pointerIn = [&](const GlobalStore &store) {
    return pointerOf(algebra.address(store.address));
  };
  std::set<Expr, ById> pointers;
  for (const GlobalStore &store : execution.paths.front().stores)
    if (isOfLaunch(store.address) && pointerIn(store))
      pointers.insert(pointerIn(store));
  std::vector<Note> notes;
  for (Expr pointer : pointers) {
    auto isOwn = [&](const GlobalStore &store) { return pointerIn(store) == pointer; };
    auto stores = llvm::filter_to_vector(execution.paths.front().stores, isOwn);
    std::optional<Note> note = noteOf(algebra, solver, stores);
    if (!note || !llvm::all_of(execution.paths, [&](const Path &path) {
          return llvm::filter_to_vector(path.stores, isOwn) == stores;
        }))
      continue;
    notes.push_back(*note);
    for (Path &path : execution.paths)
      std::erase_if(path.stores, isOwn);
  }
  return notes;
}

void recovery::describeNote(Terms &terms, const Note &note, TileProgram &program) {
  terms.origin = *note.witnesses.begin();
  Expr zero = terms.constant(0), isStored = note.isStored;
  std::vector<Expr> planes;
  for (unsigned axis = 0; axis < 3 && program.grid.empty(); ++axis)
    planes.push_back(terms.leaf(Opcode::BlockId, axis));
  for (const GridAxis &axis : program.grid)
    planes.push_back(axis.block);
  for (Expr block : planes)
    if (block && block != program.rows.block)
      isStored = terms.both(isStored, terms.equal(block, zero));
  Expr function = note.words.back();
  for (auto [row, word] : llvm::enumerate(llvm::ArrayRef(note.words).drop_back()))
    function = terms.select(terms.equal(terms.argument(Argument::Row), terms.constant(row)), word,
                            function);
  View view{.base = note.address, .stride = 4, .width = 1, .bytes = 4};
  view.rows = terms.select(isStored, terms.constant(note.words.size()), zero);
  program.stores.push_back(
      {{view, {Axis::Row}, note.witnesses},
       &program.after.emplace_back(
           Node{Node::Kind::Map, {Axis::Row}, Element::I32, 0, {}, note.witnesses, function})});
}

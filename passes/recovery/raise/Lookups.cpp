// An address is a part that reads words of its own row, plus the rest. If the first part is one
// function of the row's number, the access is placed as if that function were the number itself.

#include "passes/recovery/raise/Lookups.h"

#include "passes/recovery/symbolic/Rewrite.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

using namespace resass;
using namespace resass::recovery;
using llvm::ArrayRef;

static void splitConjunction(Terms &terms, Expr condition, llvm::SmallVectorImpl<Expr> &parts) {
  Expr opposite = negated(condition);
  if (condition->is(Opcode::And))
    for (Expr part : condition->args())
      splitConjunction(terms, part, parts);
  else if (opposite && opposite->is(Opcode::Or))
    for (Expr part : opposite->args())
      splitConjunction(terms, terms.negation(part), parts);
  else
    parts.push_back(condition);
}

namespace {

class TableFinder {
public:
  TableFinder(Algebra &algebra, ArrayRef<Access> accesses)
      : algebra(algebra), terms(algebra.terms), accesses(accesses) {
    for (const Access &access : accesses)
      sites.try_emplace({access.address, access.enabled}, Site{access.source});
    llvm::DenseMap<Expr, size_t> users;
    for (auto [address, enabled] : llvm::make_first_range(sites)) {
      llvm::SmallSetVector<Expr, 8> all;
      for (Expr root : {address, enabled})
        forEachLoad(root, [&](Expr load) { all.insert(wordOf(load)); });
      for (Expr word : all)
        if (++users[word] == sites.size())
          shared.insert(word);
    }
  }

  bool findsRows() { return !rowWordsIn(accesses.front().address).empty(); }

  Placement place(llvm::function_ref<Placement(ArrayRef<Expr>)> placeTable,
                  llvm::function_ref<Placement(ArrayRef<Access>)> placeRows) {
    std::vector<Placement> tables;
    for (const std::vector<Expr> &words : collectTables()) {
      const Placement &table = tables.emplace_back(placeTable(words));
      if (table.lookup || table.rows != words.size() || table.positions != tables[0].positions)
        reject(words.front());
    }
    Lookup lookup{.first = rowNumber(tables.front())};
    for (auto &[given, site] : sites)
      separate({given.first, 0, given.second, site.source}, site, tables, lookup);

    std::vector<Access> direct = accesses;
    for (Access &access : direct) {
      const Site &site = sites[{access.address, access.enabled}];
      std::tie(access.address, access.enabled) = site.direct;
    }
    Placement placement = placeRows(direct);
    for (auto [access, position] : llvm::zip(accesses, placement.positions))
      if (placement.stride != stride ||
          position / placement.width != tables[0].positions[rowOf(access)])
        reject(access.source);
    for (const Placement &table : tables)
      placement.witnesses.insert(table.witnesses.begin(), table.witnesses.end());
    placement.lookup = lookup;
    return placement;
  }

private:
  /// What the accesses with one address and one condition share.
  struct Site {
    Expr source;
    /// In the order of their first use.
    size_t row = 0;
    /// The address and the condition without the lookup.
    std::pair<Expr, Expr> direct;
  };

  [[noreturn]] static void reject(Expr source) {
    declineAt(source, "irregular-address", "This row is looked up unlike the others.");
  }

  size_t rowOf(const Access &access) { return sites[{access.address, access.enabled}].row; }

  static void forEachLoad(Expr root, llvm::function_ref<void(Expr)> visit) {
    walk(root, [&](Expr part) {
      if (part->is(Opcode::Load))
        visit(part);
      return part->uses & UsesLoad ? Visit::Descend : Visit::Skip;
    });
  }

  /// One term for all reads of a place, whichever instructions make them.
  Expr wordOf(Expr load) {
    Expr &word = words[load];
    if (!word) {
      terms.origin = load->origin;
      Poly address = algebra.address(load->arg(0)) + static_cast<int64_t>(load->value);
      word = terms.make(Opcode::Load, load->width, {algebra.toTerm(address, 64), load->arg(1)});
    }
    return word;
  }

  /// The innermost reads that not all accesses depend on.
  std::set<Expr, ById> rowWordsIn(Expr root) {
    auto [entry, isNew] = found.try_emplace(root);
    std::set<Expr, ById> &own = entry->second;
    if (isNew)
      forEachLoad(root, [&](Expr load) {
        if (!shared.contains(wordOf(load)) && rowWordsIn(load->arg(0)).empty())
          own.insert(wordOf(load));
      });
    return own;
  }

  /// For each table, the word of each row.
  std::vector<std::vector<Expr>> collectTables() {
    std::vector<std::vector<Expr>> tables;
    llvm::DenseMap<Expr, size_t> rows;
    for (auto &[given, site] : sites) {
      std::set<Expr, ById> all = rowWordsIn(given.first);
      all.merge(rowWordsIn(given.second));
      auto own = llvm::to_vector(all);
      std::ranges::sort(own, {}, [&](Expr word) {
        const Poly &address = algebra.address(word->arg(0));
        Expr pointer = pointerOf(address);
        return std::pair(pointer ? pointer->id : 0, address.constant());
      });
      if (tables.empty())
        tables.resize(own.size());
      if (own.empty() || own.size() != tables.size())
        reject(site.source);
      auto [row, isNew] = rows.try_emplace(own.front(), rows.size());
      site.row = row->second;
      for (auto [table, word] : llvm::zip(tables, own))
        if (isNew)
          table.push_back(word);
        else if (table[site.row] != word)
          reject(site.source);
      if (isNew)
        rowWords.push_back(own);
    }
    return tables;
  }

  /// `term` with the words of any row in place of those of one.
  Expr generalize(Expr term, size_t row, ArrayRef<Placement> tables) {
    Poly number = Poly::atom(terms.argument(Argument::Row));
    return Rewriter(terms, [&](Expr part) -> Expr {
      if (!part->is(Opcode::Load))
        return part->uses & UsesLoad ? nullptr : part;
      for (auto [table, word] : llvm::zip(tables, rowWords[row]))
        if (word == wordOf(part))
          return terms.remake(word, {algebra.toTerm(table.origin + number * table.stride, 64),
                                     table.rowSide.area.contains(algebra, number, 0)});
      return nullptr;
    })(term);
  }

  void separate(const Access &access, Site &site, ArrayRef<Placement> tables, Lookup &lookup) {
    Poly distance, line;
    for (const Poly::Part &part : algebra.address(access.address).parts())
      if (llvm::any_of(part.monomial, [&](Expr atom) { return !rowWordsIn(atom).empty(); }))
        distance += Poly(part.monomial, part.coefficient);
    if (distance.isConstant())
      reject(access.source);
    Poly::Part factor = hostFactorOf(distance);
    for (const Poly::Part &part : distance.parts())
      line += Poly(*part.monomial.over(factor.monomial), part.coefficient / factor.coefficient);

    llvm::SmallVector<Expr> conditions;
    splitConjunction(terms, access.enabled, conditions);
    Expr enabled = terms.truth(true), isPresent = enabled;
    for (Expr condition : conditions) {
      Expr &side = rowWordsIn(condition).empty() ? enabled : isPresent;
      side = terms.both(side, condition);
    }
    terms.origin = access.source->origin;
    Lookup own{algebra.canonical(generalize(algebra.toTerm(line, 64), site.row, tables)),
               generalize(isPresent, site.row, tables), lookup.first};
    if (!lookup.line)
      lookup = own, stride = Poly(factor.monomial, factor.coefficient);
    if (own != lookup || stride != Poly(factor.monomial, factor.coefficient))
      reject(access.source);
    Poly number = lookup.first + int64_t{tables[0].positions[site.row]};
    site.direct = {algebra.toTerm(algebra.address(access.address) - distance + number * stride, 64),
                   enabled};
  }

  Algebra &algebra;
  Terms &terms;
  ArrayRef<Access> accesses;
  llvm::MapVector<std::pair<Expr, Expr>, Site> sites;
  llvm::DenseMap<Expr, Expr> words;
  llvm::DenseSet<Expr> shared;
  std::unordered_map<Expr, std::set<Expr, ById>> found;
  /// For each row, its word of each table.
  std::vector<llvm::SmallVector<Expr>> rowWords;
  Poly stride;
};

} // namespace

Placement recovery::placeThroughTables(Algebra &algebra, ArrayRef<Access> accesses,
                                       llvm::function_ref<Placement(ArrayRef<Expr>)> placeTable,
                                       llvm::function_ref<Placement(ArrayRef<Access>)> placeRows) {
  if (uint16_t uses = accesses.front().address->uses;
      uses & UsesLoad && !(uses & (UsesData | UsesUndefined)))
    if (TableFinder finder(algebra, accesses); finder.findsRows())
      return finder.place(placeTable, placeRows);
  return placeRows(accesses);
}

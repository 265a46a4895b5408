#include "tools/resass/DiffMarkdown.h"

#include "diff/Names.h"
#include "tools/resass/DiffLimits.h"
#include "tools/resass/Input.h"

#include <format>

using namespace resass;
using namespace resass::cli;

static constexpr size_t tableBytes = 32000, listingsBytes = 28000, oneListingBytes = 4000;

/// In a code span, nothing is markup, a link or a mention. Only a backtick could end it, and only a
/// bar its cell.
static std::string codeSpan(std::string_view text) {
  constexpr size_t longest = 1000;
  std::string span = "`";
  for (char letter : printable(text.substr(0, longest), "`\\"))
    (span += letter == '|' ? "\\" : "") += letter;
  return span + (text.size() > longest || text.empty() ? "...`" : "`");
}

/// Either may be empty.
static std::string transition(const std::string &before, const std::string &after) {
  return before.empty() || before == after ? after
         : after.empty()                   ? before
                                           : before + " → " + after;
}

MarkdownReport::MarkdownReport(const DiffStyle &given, const diff::Settings &settings)
    : style(given), settings(settings) {
  style.isColoured = false;
}

static std::string rowOf(const diff::Outcome &outcome, const diff::Settings &settings,
                         std::span<const std::string> breaches) {
  const diff::Code &a = outcome.pair.a, &b = outcome.pair.b;
  auto name = [](const diff::Code &code) {
    return code ? codeSpan(Input::demangle(diff::stableName(code.entry.name))) : "";
  };
  auto target = [](const diff::Code &code) { return code ? codeSpan(code.entry.target) : ""; };
  std::string row = std::format("| {} | {} | {} |", outcome.name(), transition(name(a), name(b)),
                                transition(target(a), target(b)));
  std::vector<diff::Resource> before = resourcesOf(a, settings.launchA),
                              after = resourcesOf(b, settings.launchB);
  for (const Gauge &gauge : gauges) {
    auto amount = [&](std::span<const diff::Resource> resources) {
      return resources.empty() ? "" : std::to_string(gauge.read(resources)) + gauge.unit;
    };
    row += " " + transition(amount(before), amount(after)) + " |";
  }
  std::string notes;
  auto note = [&](const std::string &text) { notes += (notes.empty() ? "" : "; ") + text; };
  for (const std::string &breach : breaches)
    note("**over the limit: " + breach + "**");
  for (const diff::Reason &reason : outcome.reasons)
    note(codeSpan(reason.text));
  if (outcome.decline)
    note(codeSpan(outcome.decline->cause));
  if (const diff::Counts *counts = outcome.counts())
    note(describeCounts(*counts));
  return row + " " + notes + " |\n";
}

void MarkdownReport::add(const diff::Outcome &outcome, std::span<const std::string> breaches) {
  using Kind = diff::Outcome::Kind;
  if (outcome.kind == Kind::Identical)
    return;
  breached += !breaches.empty();
  int rank = !breaches.empty()                  ? 0
             : outcome.kind == Kind::Rearranged ? static_cast<int>(Kind::Declined) + 1
                                                : static_cast<int>(outcome.kind);
  rows.emplace(rank, rowOf(outcome, settings, breaches));
  if (outcome.kind != Kind::Changed || style.isBrief)
    return;
  if (listings.size() > listingsBytes - oneListingBytes) {
    ++unlisted;
    return;
  }
  // No line of it starts with what a file holds, so none can close the fence.
  std::string listing = describeOutcome(outcome, style);
  if (listing.size() > oneListingBytes)
    listing = listing.substr(0, listing.rfind('\n', oneListingBytes) + 1) + "...\n\n";
  listings += listing;
}

std::string MarkdownReport::finish(const diff::Tally &tally) {
  std::string text = std::format("### GPU code: {}\n\nFunctions: {}.",
                                 diff::Outcome::kindNames[static_cast<size_t>(tally.overall())],
                                 describeCounts(tally));
  text += breached ? std::format(" **Over a limit: {}.**\n\n", breached) : "\n\n";
  if (!rows.empty()) {
    text += "| verdict | function | architecture | registers | spills | occupancy | differences |\n"
            "|---|---|---|---:|---:|---:|---|\n";
    size_t left = rows.size();
    for (auto row = rows.begin(); left && text.size() + row->second.size() < tableBytes; --left)
      text += row++->second;
    text += left ? std::format("\nThe table leaves out {} more.\n\n", left) : "\n";
  }
  if (!listings.empty()) {
    listings.pop_back();
    text += "<details><summary>Changed instructions</summary>\n\n```diff\n" + listings + "```\n\n";
    if (unlisted)
      text += std::format("The listing leaves out {} more.\n\n", unlisted);
    text += "</details>\n\n";
  }
  return text + diff::disclaimer + "\n";
}

// What one build of resass has made of modules and kernels. Any number of processes share it, and
// any of them may be killed: an entry is a folder that appears and disappears by one rename.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace resass::exec {

class Cache {
public:
  /// In the name of each build's folder.
  static constexpr unsigned formatVersion = 1;

  struct Entry {
    std::string folder;
    /// A kernel's symbol, or a module's description.
    std::string title;
    /// Why the entry has no result, or empty.
    std::string problem;
    std::chrono::system_clock::time_point made;
  };

  /// The sole right to make one entry. It ends with this object or with its process, and leaves
  /// the folder's files to the next claim.
  class Claim {
  public:
    Claim(const Claim &) = delete;
    ~Claim();

    std::string pathOf(const std::string &name) const { return folder + "/" + name; }
    /// Makes the folder the entry, with those of `files` that exist. Throws InputError.
    void publish(const std::string &title, const std::string &problem,
                 const std::vector<std::string> &files);
    /// Removes the folder.
    void abandon();

  private:
    friend class Cache;
    Claim(std::string entry, int lock);

    const std::string entry, folder;
    const int lock;
  };

  /// The folder is made when it is first needed.
  explicit Cache(std::string folder) : folder(std::move(folder)) {}

  /// Nothing if the entry is missing, damaged or open to other users.
  std::optional<Entry> find(const std::string &key) const;
  /// Puts the entry last in the line for removal.
  static void markUsed(const Entry &entry);
  void discard(const std::string &key) const;

  /// Null if another process has the claim and this one won't wait. That process may have made the
  /// entry, so look for it again. Throws InputError.
  std::unique_ptr<Claim> claim(const std::string &key, bool waits) const;

  /// Of the entries, whole or not.
  std::vector<std::string> keys() const;
  /// Removes what interrupted processes have left, and then the folder if it is empty.
  void sweep() const;

  std::string folder;
};

} // namespace resass::exec
